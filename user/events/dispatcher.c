#include "events/dispatcher.h"

void event_dispatch(const EventDispatcher *dispatcher, Event event)
{
    ARRAY_EACH(stage, dispatcher->stages)
        if (stage->process && !stage->process(stage->context, &event))
            return;
    ARRAY_EACH(sink, dispatcher->sinks)
        if (sink->report)
            sink->report(sink->context, &event);
}

static void dispatch_input(void *dispatcher, const Event *event)
{
    event_dispatch(dispatcher, *event);
}

EventSink event_dispatcher_get_input(EventDispatcher *dispatcher)
{
    EventSink input = {.report = dispatch_input, .context = dispatcher};
    ARRAY_EACH(sink, dispatcher->sinks)
        input.wants_all |= sink->wants_all;
    return input;
}
