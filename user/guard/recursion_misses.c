#include "guard/recursion_misses.h"

#include "events/log_file.h"
#include "guard/session_record.h"
#include "loader/health.h"
#include "os/file.h"

#define LAST_MESSAGE_FILE state_get_path(STATE_DIRECTORY "/recursion-misses")

void misses_log_new(void)
{
    AUTO(free) char *message = health_describe_misses();
    if (!message) {
        (void)unlink(LAST_MESSAGE_FILE);
        return;
    }
    AUTO(buffer_clear) Buffer last_message = {};
    if (file_read(LAST_MESSAGE_FILE, KIB, &last_message) >= 0 &&
        bytes_equal(buffer_bytes(&last_message), bytes_from_string(message)))
        return;
    Event event = {
        .action = "error", .kind = "guard", .target = "the kernel guard", .rule = message, .session = "all"};
    if (log_event(&event) >= 0)
        (void)file_replace(LAST_MESSAGE_FILE, 0600, bytes_from_string(message));
}
