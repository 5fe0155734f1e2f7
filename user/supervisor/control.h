/* Applies the messages of supervisor_protocol.h. A confined supervisor cannot open files, so it is sent their
 * descriptors. New settings change hosts and injection; variables stay as they were at the start. */
#pragma once

#include "ipc/supervisor_protocol.h"
#include "supervisor/supervisor.h"

/* Returns false for a message of another protocol. After SUPERVISOR_SETTINGS_END, the result is sent to
 * `reply_channel` unless that is negative. If new settings are invalid, the old ones stay, and an event says
 * why. */
bool supervisor_handle_message(Supervisor *supervisor, const ReceivedMessage *message, int reply_channel);
void settings_update_free(SettingsUpdate *update);
