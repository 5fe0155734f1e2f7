/* Java reads its roots from a key store, and from nothing else. */
#pragma once

#include "base/bytes.h"

#define KEYSTORE_PASSWORD "changeit"

/* Sets *ret to a JKS store with the certificates of `pem`, and the unencrypted ones of the store `other`. */
void keystore_make(Bytes pem, Bytes other, Buffer *ret);
