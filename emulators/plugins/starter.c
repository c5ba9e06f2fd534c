/* Additive increase and multiplicative decrease, after a slow start. */
#include "aleloop.h"

#define FIRST_WINDOW_PACKETS 10
#define LEAST_WINDOW_PACKETS 2

typedef struct {
    double beta;         /* a loss multiplies the window by this */
    double gain_packets; /* and each round trip adds this many */
    double ssthresh_bytes;
} aimd_state;

static void on_start(void *state, aleloop_flow *flow, double now_ms) {
    aimd_state *aimd = state;
    aimd->ssthresh_bytes = ALELOOP_NEVER_MS;
    flow->cwnd_bytes = FIRST_WINDOW_PACKETS * flow->wire.payload_bytes;
}

static void on_ack(void *state, aleloop_flow *flow, const aleloop_ack *ack) {
    aimd_state *aimd = state;
    if (flow->in_recovery) return;
    if (flow->cwnd_bytes < aimd->ssthresh_bytes) {
        flow->cwnd_bytes += ack->acked_bytes;
    } else {
        flow->cwnd_bytes += aimd->gain_packets * flow->wire.payload_bytes * ack->acked_bytes / flow->cwnd_bytes;
    }
}

static void on_loss(void *state, aleloop_flow *flow, const aleloop_loss *loss) {
    aimd_state *aimd = state;
    if (!loss->starts_episode) return;
    double least_bytes = LEAST_WINDOW_PACKETS * flow->wire.payload_bytes;
    double lowered_bytes = aimd->beta * flow->cwnd_bytes;
    aimd->ssthresh_bytes = lowered_bytes > least_bytes ? lowered_bytes : least_bytes;
    flow->cwnd_bytes = aimd->ssthresh_bytes;
}

static void on_timeout(void *state, aleloop_flow *flow, double now_ms) {
    flow->cwnd_bytes = LEAST_WINDOW_PACKETS * flow->wire.payload_bytes;
}

ALELOOP_DESCRIBE(controller) {
    controller->name = "starter";
    controller->state_bytes = sizeof(aimd_state);
    controller->on_start = on_start;
    controller->on_ack = on_ack;
    controller->on_loss = on_loss;
    controller->on_timeout = on_timeout;
    ALELOOP_PARAMETER(controller, aimd_state, beta, 0.5);
    ALELOOP_PARAMETER(controller, aimd_state, gain_packets, 1.0);
    ALELOOP_FIELD(controller, aimd_state, ssthresh_bytes);
}
