#include "ipc/supervisor_protocol.h"

int supervisor_protocol_send_settings(int channel, const Policy *policy)
{
    for (size_t i = 0; i < policy->texts.len; i++) {
        const SourceLocation *file = &policy->files.items[i];
        Message message = {.type = SUPERVISOR_SETTINGS_FILE, .number = (int)file->scope, .text = file->file};
        TRY(message_send_content(channel, message, buffer_bytes(&policy->texts.items[i])));
    }
    return message_send(channel, (Message){.type = SUPERVISOR_SETTINGS_END}, -1);
}
