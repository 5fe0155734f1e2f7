#include "loader/libbpf_log.h"

#include <bpf/libbpf.h>

#include "base/bytes.h"

/* The verifier's last reason, or else libbpf's first warning. */
static char *rejection_cause;

static int __attribute__((format(printf, 2, 0))) on_libbpf_message(enum libbpf_print_level level,
                                                                   const char *format, va_list arguments)
{
    if (level != LIBBPF_WARN)
        return 0;
    AUTO(free) char *text = xvasprintf(format, arguments);
    if (getenv("CREDGUARD_BPF_LOG"))
        (void)fputs(text, stderr);
    /* The verifier's log ends with its reason and then its statistics. */
    char *end = strstr(text, "\nprocessed ");
    if (end)
        *end = '\0';
    if (end || !rejection_cause) {
        free(rejection_cause);
        rejection_cause = bytes_copy(
            bytes_trim(bytes_from_string(end && strrchr(text, '\n') ? strrchr(text, '\n') : text)));
    }
    return 0;
}

void libbpf_log_listen(void)
{
    free(TAKE(rejection_cause));
    libbpf_set_print(on_libbpf_message);
}

int libbpf_log_report(Diagnostics *diagnostics, int error)
{
    return diagnostics_set_error(diagnostics, error, "the kernel rejected the BPF programs: %s",
                                 rejection_cause ? rejection_cause : strerror(-error));
}
