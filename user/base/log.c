#include "base/log.h"

#include <sys/prctl.h>
#include <time.h>

LogLevel log_level = LOG_LEVEL_WARNING;

void log_read_level(void)
{
    static const char *const NAMES[] = {
        [LOG_LEVEL_ERROR] = "error", [LOG_LEVEL_WARNING] = "warning", [LOG_LEVEL_DEBUG] = "debug"};
    const char *value = getenv(LOG_VARIABLE);
    if (!value || !*value)
        return;
    ARRAY_EACH(name, NAMES) {
        if (streq(value, *name)) {
            log_level = (LogLevel)(name - NAMES);
            return;
        }
    }
    log_warning("ignored " LOG_VARIABLE ": expected error, warning or debug");
}

void log_write(LogLevel level, const char *format, ...)
{
    int saved_errno = errno;
    AUTO(free) char *message = FORMATTED(format);
    if (level == LOG_LEVEL_DEBUG) {
        char process_name[16] = "";
        struct timespec now;
        (void)prctl(PR_GET_NAME, process_name);
        clock_gettime(CLOCK_REALTIME, &now);
        print_line(stderr, "credguard: debug %lld.%03ld %s[%d]: %s", (long long)now.tv_sec,
                   now.tv_nsec / 1'000'000, process_name, getpid(), message);
    } else {
        print_line(stderr, "credguard: %s", message);
    }
    errno = saved_errno;
}
