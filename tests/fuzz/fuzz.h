/* Each target takes one input, and aborts when a property fails. $FUZZ_TARGET chooses one. */
#pragma once

#include <assert.h>

#include "policy/policy.h"
#include "proxy/state.h"

#define SECRET "ghp_Made0Up1For2Tests3Only4aBcDeFgHiJkLm"
#define SENTINEL "ghp_0123456789abcdefghij0123456789abcdef"
#define AWS_SECRET "Made/Up+Key0For1Tests2Only3aBcDeFgHiJkLm"
#define AWS_SENTINEL "0123456789abcdefghij0123456789abcdefghij"

void fuzz_settings(Bytes input), fuzz_globs(Bytes input), fuzz_domains(Bytes input);
void fuzz_hello(Bytes input), fuzz_dns(Bytes input);
void fuzz_scrubber(Bytes input), fuzz_sigv4(Bytes input), fuzz_jwt(Bytes input);
void fuzz_range(Bytes input), fuzz_codec(Bytes input);
void fuzz_issuers(Bytes input), fuzz_formats(Bytes input);
void fuzz_staging(Bytes input);
void fuzz_http1(Bytes input), fuzz_http2(Bytes input);
void fuzz_control(Bytes input), fuzz_bundle(Bytes input);

/* A user's settings that mask both secrets toward 127.0.0.1, and deny /key and /etc/secret. */
extern const char TRUSTED_SETTINGS[];
/* Merges TRUSTED_SETTINGS with `text` in `scope`. Returns NULL if the settings are refused. */
Policy *policy_with(Scope scope, Bytes text);
/* Returns the process's one proxy, which has TRUSTED_SETTINGS and both secrets. */
Proxy *shared_proxy(void);
extern const EventSink WRITTEN_EVENTS;

/* Consumes and returns the first byte of *input, or returns 0 if it is empty. */
unsigned take_choice(Bytes *input);
