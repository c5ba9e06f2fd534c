// One bulk TCP flow over a drop-tail bottleneck: the peer of scripts/benchmark_sim.py.
// Usage: ns3_flow TcpCubic|TcpBbr. Prints the throughput in Mbit/s.
#include <iostream>
#include <string>

#include "ns3/applications-module.h"
#include "ns3/core-module.h"
#include "ns3/internet-module.h"
#include "ns3/point-to-point-module.h"
#include "ns3/traffic-control-module.h"

using namespace ns3;

int main(int, char** argv) {
  const double duration_s = 30;
  Config::SetDefault("ns3::TcpL4Protocol::SocketType", StringValue(std::string("ns3::") + argv[1]));
  Config::SetDefault("ns3::TcpSocket::SegmentSize", UintegerValue(1448));
  Config::SetDefault("ns3::TcpSocket::SndBufSize", UintegerValue(4 << 20));
  Config::SetDefault("ns3::TcpSocket::RcvBufSize", UintegerValue(4 << 20));

  NodeContainer nodes(2);
  PointToPointHelper link;
  link.SetDeviceAttribute("DataRate", StringValue("50Mbps"));
  link.SetChannelAttribute("Delay", StringValue("20ms"));
  link.SetQueue("ns3::DropTailQueue", "MaxSize", StringValue("200p"));
  link.DisableFlowControl();
  NetDeviceContainer devices = link.Install(nodes);
  InternetStackHelper().Install(nodes);
  Ipv4InterfaceContainer addresses = Ipv4AddressHelper("10.0.0.0", "255.255.255.0").Assign(devices);

  InetSocketAddress receiver(addresses.GetAddress(1), 5000);
  ApplicationContainer sink = PacketSinkHelper("ns3::TcpSocketFactory", receiver).Install(nodes.Get(1));
  BulkSendHelper source("ns3::TcpSocketFactory", receiver);
  source.SetAttribute("SendSize", UintegerValue(1448));
  source.Install(nodes.Get(0));

  Simulator::Stop(Seconds(duration_s));
  Simulator::Run();
  std::cout << DynamicCast<PacketSink>(sink.Get(0))->GetTotalRx() * 8e-6 / duration_s << "\n";
  Simulator::Destroy();
}
