#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "unit.h"
#include "wire/socket.h"

static void ignore(int number)
{
    (void)number;
}

static ssize_t receive_after(int number)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    signal(number, ignore);
    pid_t receiver = getpid();
    pid_t sender = fork();
    assert_true(sender >= 0);
    if (sender == 0) {
        for (int i = 0; i < 50; i++, usleep(2000))
            kill(receiver, number);
        _exit(!socket_send(ends[1], "x", 1, -1));
    }
    char message;
    return socket_receive(ends[0], &message, 1, NULL, 10000);
}

TEST(a_resized_terminal_does_not_cut_a_wait_short)
{
    assert_int_equal(receive_after(SIGWINCH), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resized_terminal_does_not_cut_a_wait_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
