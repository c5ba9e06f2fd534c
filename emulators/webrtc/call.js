// One end of a call. The session calls these functions over the DevTools pipe, and carries the descriptions across.

const STATS_INTERVAL_MS = 200;

let connection, transceiver;
const frames = []; // [RTP timestamp, Unix time in ms, bytes, whether it is a key frame]
const stats = [];

const now = () => performance.timeOrigin + performance.now();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Encoded frames pass here: at the sender as they leave the encoder, and at the receiver once they are complete.
function logFrames(senderOrReceiver) {
  const { readable, writable } = senderOrReceiver.createEncodedStreams();
  const transform = (frame, controller) => {
    frames.push([frame.getMetadata().rtpTimestamp, now(), frame.data.byteLength, frame.type === "key"]);
    controller.enqueue(frame);
  };
  readable.pipeThrough(new TransformStream({ transform })).pipeTo(writable);
}

async function offer({ width, height, fps, maxBitrate }) {
  const camera = await navigator.mediaDevices.getUserMedia({ video: { width, height, frameRate: fps } });
  connection = new RTCPeerConnection({ encodedInsertableStreams: true });
  transceiver = connection.addTransceiver(camera.getVideoTracks()[0], {
    direction: "sendonly",
    sendEncodings: [{ maxBitrate }],
  });
  const { codecs } = RTCRtpReceiver.getCapabilities("video");
  transceiver.setCodecPreferences(codecs.filter((codec) => ["video/VP8", "video/rtx"].includes(codec.mimeType)));
  logFrames(transceiver.sender);
  await connection.setLocalDescription();
  return connection.localDescription.sdp;
}

async function answer(sdp) {
  connection = new RTCPeerConnection({ encodedInsertableStreams: true });
  connection.ontrack = (event) => logFrames(event.receiver);
  await connection.setRemoteDescription({ type: "offer", sdp });
  await connection.setLocalDescription();
  while (!/^a=candidate:.* udp /m.test(connection.localDescription.sdp)) await sleep(5);
  return connection.localDescription.sdp;
}

// The answer has no candidates, so nothing is sent yet. The encoder waits with the camera's frames, as in any call.
async function accept(sdp) {
  await connection.setRemoteDescription({ type: "answer", sdp });
}

// Starts ICE and DTLS at a Unix time, and returns that of the first encoded frame.
async function dial(candidate, timeMs) {
  await sleep(timeMs - now());
  await connection.addIceCandidate({ candidate, sdpMLineIndex: 0 });
  while (frames.length === 0) {
    if (connection.connectionState === "failed") throw new Error("too few packets crossed the link to connect");
    await sleep(5);
  }
  setInterval(logStats, STATS_INTERVAL_MS);
  return frames[0][1];
}

async function logStats() {
  const reports = [...(await transceiver.sender.getStats()).values()];
  const [video, camera] = ["outbound-rtp", "media-source"].map((type) => reports.find((r) => r.type === type));
  stats.push({
    time_ms: video.timestamp,
    target_mbps: (video.targetBitrate ?? 0) / 1e6,
    frames_captured: camera.frames,
    frames_encoded: video.framesEncoded,
    frame_width: video.frameWidth ?? 0,
    retransmitted_packets: video.retransmittedPacketsSent,
    cpu_limited_s: video.qualityLimitationDurations.cpu,
    qp_sum: video.qpSum ?? 0,
  });
}

async function hangUp() {
  if (transceiver) await logStats();
  connection.close();
  return { frames, stats };
}
