/* sigv4_sign KEY STRING_TO_SIGN < REQUEST: signs as a session would, then as the proxy does, and prints the
 * result. The request is a line each for the method and the target, one for each "name:value", an empty one,
 * and the body. That carries what no HTTP parser takes, such as a space in the path. */
#include <stdio.h>

#include "os/file.h"
#include "proxy/http/sigv4.h"
#include "secrets/signing.h"

int main(int count, char **arguments)
{
    AUTO(store_free) SecretStore *store = store_new();
    AUTO(buffer_clear) Buffer text = {};
    AUTO(buffer_clear) Buffer authorization = {};
    AUTO(head_clear) HttpHeaders head = {};
    Secret *key;
    if (count != 3 || store_mask(store, bytes_from_string(arguments[1]), NULL, NULL, &key) < 0 ||
        fd_read_all(STDIN_FILENO, MIB, &text) < 0)
        return EXIT_FAILURE;
    Bytes rest = buffer_bytes(&text);
    head.method = head_store(&head, bytes_split_next(&rest, '\n'));
    head.target = head_store(&head, bytes_split_next(&rest, '\n'));
    for (Bytes value; (value = bytes_split_next(&rest, '\n')).len > 0;) {
        Bytes name = bytes_split_next(&value, ':');
        head_add(&head, name, value);
    }

    Bytes lines = bytes_from_string(arguments[2]);
    bytes_split_next(&lines, '\n');
    bytes_split_next(&lines, '\n');
    buffer_add(&authorization, head_value(&head, "Authorization"));
    secret_sign(key, SIGN_AS_SESSION, bytes_split_next(&lines, '\n'), bytes_from_string(arguments[2]),
                &authorization);
    head_set(&head, "Authorization", authorization.data);

    Signing signing = {.key = key};
    sigv4_learn_style(&signing, &head, &rest);
    sigv4_sign(&signing, &head, &rest);
    Bytes result = head_value(&head, "Authorization");
    printf("%.*s", (int)result.len, result.data);
    return EXIT_SUCCESS;
}
