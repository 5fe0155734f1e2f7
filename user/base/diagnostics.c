#include "base/diagnostics.h"

#include "base/log.h"

int diagnostics_set_error(Diagnostics *diagnostics, int error, const char *format, ...)
{
    if (!diagnostics->error)
        diagnostics->error = FORMATTED(format);
    return error;
}

void diagnostics_add_remedy(Diagnostics *diagnostics, const char *separator, const char *text)
{
    size_t index = diagnostics->warnings.len - 1;
    char **note = &diagnostics->warnings.items[index];
    VEC_PUSH(&diagnostics->remedies,
             (Remedy){.note_index = index, .problem_length = strlen(*note), .text = xstrdup(text)});
    if (separator)
        free(EXCHANGE(*note, xasprintf("%s%s%s", *note, separator, text)));
}

void diagnostics_flush(Diagnostics *diagnostics)
{
    VEC_EACH(note, &diagnostics->warnings)
        log_warning("%s", *note);
    if (diagnostics->error)
        log_error("%s", diagnostics->error);
    diagnostics_clear(diagnostics);
}

void diagnostics_clear(Diagnostics *diagnostics)
{
    VEC_EACH(remedy, &diagnostics->remedies)
        free(remedy->text);
    free(diagnostics->remedies.items);
    strings_clear(&diagnostics->warnings);
    free(diagnostics->error);
    *diagnostics = (Diagnostics){};
}

thread_local int resource_exhaustion_error;

void reset_resource_exhaustion(void)
{
    resource_exhaustion_error = 0;
}

int check_resource_exhaustion(Diagnostics *diagnostics)
{
    TRY_OR(diagnostics, EXCHANGE(resource_exhaustion_error, 0),
           "cannot look at every file that has to be guarded");
    return 0;
}
