#include "os/retry.h"

#include "os/process.h"

static constexpr int FIRST_DELAY_MS = 500;
static constexpr int MAX_DELAY_MS = 30000;

int64_t backoff_schedule(Backoff *backoff)
{
    backoff->delay_ms = backoff->delay_ms ? 2 * backoff->delay_ms : FIRST_DELAY_MS;
    if (backoff->delay_ms > MAX_DELAY_MS)
        backoff->delay_ms = MAX_DELAY_MS;
    return clock_milliseconds() + backoff->delay_ms;
}

bool error_is_transient(int error)
{
    static const int TRANSIENT[] = {EAGAIN,  EINTR,  EIO,    EMFILE, ENFILE,
                                    ENOBUFS, ENOMEM, ENOSPC, ESTALE, ETIMEDOUT};
    ARRAY_EACH(number, TRANSIENT)
        if (error == -*number)
            return true;
    return false;
}
