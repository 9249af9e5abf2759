/* A first message to the agent's channel, which runs in this process; and a runtime's reply. */
#include <unistd.h>

#include "fuzz.h"
#include "host/channel.h"
#include "ipc/diagnostics.h"
#include "settings/agent_names.h"
#include "wire/socket.h"

#define SERVICE "flow/1"

static void *decline(int connection)
{
    (void)connection;
    return NULL;
}

static int connect_to_channel(void)
{
    static const struct channel_service service = {SERVICE, .open = decline};
    static char name[128], namespace[64];
    if (!*name) {
        channel_offer(&service);
        REQUIRE(channel_start(false) &&
                readlink("/proc/self/ns/pid", namespace, sizeof namespace - 1) > 0);
        snprintf(name, sizeof name, AGENT_SOCKET_FORMAT, namespace, getpid());
    }
    return socket_connect(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size), payload;
    struct error err;
    diagnostics_reply(&in, &payload, &err);

    AUTO(fd_release) int connection = connect_to_channel();
    AUTO(heap_release) char *text = fuzz_text(data, size);
    struct agent_answer answer = {0};
    socket_send(connection, data, size, -1);
    /* It hangs up on a caller while a few earlier ones are still being seen off. */
    if (socket_receive(connection, &answer, sizeof answer, NULL, 10000) != 0)
        REQUIRE(answer.verdict ==
                (strcmp(text, SERVICE) == 0 ? AGENT_ACCEPTS : AGENT_LACKS_SERVICE));
    REQUIRE(socket_receive(connection, &answer, sizeof answer, NULL, 10000) == 0); /* it hangs up */
    return 0;
}
