/* Supervisors and daemons outlive an upgrade, so the expected bytes are those of commit e6c7573. */
#include <criterion/criterion.h>

#include "ipc/channel.h"
#include "ipc/supervisor_protocol.h"
#include "os/file.h"

static int ends[2];

static void open_ends(void)
{
    cr_assert_eq(channel_open(ends), 0);
}

TestSuite(messages, .init = open_ends);

Test(messages, supervisor_message_has_a_28_byte_header)
{
    const char expected[28 + 2] = {3, 0, 0, 0, 2, [28] = '/', 'a'};
    char packet[64];
    Message message = {.type = SUPERVISOR_SETTINGS_FILE, .number = 2, .text = "/a"};
    cr_assert_eq(message_send(ends[0], message, -1), 0);
    cr_assert_eq(read(ends[1], packet, sizeof(packet)), sizeof(expected));
    cr_assert_arr_eq(packet, expected, 10);
    cr_assert_arr_eq(packet + 28, expected + 28, 2);
}

Test(messages, daemon_message_is_a_letter_and_a_text)
{
    char packet[64] = "";
    cr_assert_eq(message_send(ends[0], (Message){.type = 'G', .text = "run-1"}, -1), 0);
    cr_assert_eq(read(ends[1], packet, sizeof(packet)), 6);
    cr_assert_str_eq(packet, "Grun-1");

    AUTO(message_clear) ReceivedMessage received = MESSAGE_NONE;
    cr_assert_eq(write(ends[0], "Fcause", 6), 6);
    cr_assert_eq(message_receive(ends[1], 0, &received), 0);
    cr_assert_eq(received.body.type, 'F');
    cr_assert_str_eq(received.body.text, "cause");
}

Test(messages, truncated_header_gives_an_empty_text)
{
    AUTO(message_clear) ReceivedMessage received = MESSAGE_NONE;
    cr_assert_eq(write(ends[0], "\x04", 1), 1);
    cr_assert_eq(message_receive(ends[1], 0, &received), 0);
    cr_assert_eq(received.body.type, SUPERVISOR_SETTINGS_END);
    cr_assert_str_empty(received.body.text);
}

Test(messages, content_arrives_in_a_descriptor)
{
    AUTO(message_clear) ReceivedMessage received = MESSAGE_NONE;
    AUTO(buffer_clear) Buffer content = {};
    cr_assert_eq(message_send_content(ends[0], (Message){.type = MESSAGE_READY}, bytes_from_string("text")),
                 0);
    cr_assert_eq(message_receive(ends[1], 0, &received), 0);
    cr_assert_geq(fd_read_all(received.fd, KIB, &content), 0);
    cr_assert_str_eq(content.data, "text");
}

Test(messages, result_survives_a_peer_that_closes_with_unread_messages)
{
    AUTO(diagnostics_clear) Diagnostics sent = {};
    AUTO(diagnostics_clear) Diagnostics received = {};
    diagnostics_add_warning(&sent, "warning");
    cr_assert_eq(message_send(ends[1], (Message){.type = MESSAGE_READY}, -1), 0);
    cr_assert_eq(message_send_result(ends[0], diagnostics_set_error(&sent, -EACCES, "cause"), &sent), 0);
    close(ends[0]);

    cr_assert_eq(message_await_result(ends[1], "the peer", &received, nullptr), -EACCES);
    cr_assert_str_eq(received.error, "cause");
    cr_assert(strings_contain(&received.warnings, "warning"));
    cr_assert_eq(message_await_result(ends[1], "the peer", &received, nullptr), -EPIPE);
}
