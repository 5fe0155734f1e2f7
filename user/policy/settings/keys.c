#include "policy/settings/keys.h"

#define MASK_KEYS \
    {.name = "mode", \
     .type = TYPE_STRING, \
     .flags = REQUIRED, \
     .choices = "\"deny\" or \"mask\"", \
     .help = "deny withholds it; mask shows a sentinel that the proxy swaps back"}, \
        {.name = "injectHosts", .type = TYPE_STRINGS, .help = "The hosts that get the real value"}, \
        {.name = "injectFields", \
         .type = TYPE_STRINGS, \
         .help = "Query, form, JSON or header fields in which the sentinel is swapped"}, \
        {.name = "injectIn", \
         .type = TYPE_STRINGS, \
         .choices = "\"headers\", \"url\" or \"body\"", \
         .help = "Parts of a request in which the sentinel is swapped anywhere"}, \
        {.name = "extract", \
         .type = TYPE_STRING, \
         .help = "A regular expression whose group 1 is the secret"}, \
        {.name = "maskDuplicates", .type = TYPE_BOOL, .help = "Also mask further copies of the secret"}, \
        {.name = "onExtractNoMatch", \
         .type = TYPE_STRING, \
         .choices = "\"deny\", \"error\" or \"warn\"", \
         .help = "What happens when no secret is found"}, \
        {.name = "decode", .type = TYPE_STRING, .choices = "\"jwt\"", .help = "Mask each JWT"}, \
        {.name = "maskClaims", .type = TYPE_STRINGS, .help = "Change only these claims of a JWT"},
#define SIGV4_CHOICES "\"deny\" or \"passthrough\""

static const Key FILE_KEYS[] = {{.name = "path", .type = TYPE_STRING, .flags = REQUIRED}, MASK_KEYS{}};
static const Key VARIABLE_KEYS[] = {{.name = "name", .type = TYPE_STRING, .flags = REQUIRED}, MASK_KEYS{}};

static const Key AWS_PAIR_KEYS[] = {
    {.name = "accessKeyIdVar", .type = TYPE_STRING, .flags = REQUIRED},
    {.name = "secretAccessKeyVar", .type = TYPE_STRING, .flags = REQUIRED},
    {.name = "sessionTokenVar", .type = TYPE_STRING},
    {},
};

static const Key SIGV4_KEYS[] = {
    {.name = "streaming", .type = TYPE_STRING, .choices = SIGV4_CHOICES},
    {.name = "presigned", .type = TYPE_STRING, .choices = SIGV4_CHOICES},
    {.name = "sigv4a", .type = TYPE_STRING, .choices = SIGV4_CHOICES},
    {},
};

static const Key CREDENTIALS_KEYS[] = {
    {.name = "files",
     .type = TYPE_OBJECTS,
     .flags = PROTECTS | STRICT,
     .keys = FILE_KEYS,
     .help = "Files and directories to deny or mask"},
    {.name = "envVars",
     .type = TYPE_OBJECTS,
     .flags = PROTECTS | STRICT,
     .keys = VARIABLE_KEYS,
     .help = "Variables to unset or mask"},
    {.name = "allowEnvVars", .type = TYPE_STRINGS, .help = "Variables that the preset does not withhold"},
    {.name = "allowPlaintextInject", .type = TYPE_BOOL, .help = "Also swap on plain HTTP"},
    {.name = "allowIssuers",
     .type = TYPE_STRINGS,
     .help = "Endpoints that may give the session a new credential"},
    {.name = "awsPairs",
     .type = TYPE_OBJECTS,
     .flags = STRICT,
     .keys = AWS_PAIR_KEYS,
     .help = "Masked variables that sign AWS requests together"},
    {.name = "sigv4",
     .type = TYPE_OBJECT,
     .flags = STRICT,
     .keys = SIGV4_KEYS,
     .help = "Forms of AWS signature that cannot be signed again"},
    {.name = "preset",
     .type = TYPE_STRING,
     .choices = "\"standard\" or \"none\"",
     .help = "Whether the usual stores and variables are denied"},
    {},
};

static const Key FILESYSTEM_KEYS[] = {
    {.name = "denyRead", .type = TYPE_STRINGS, .flags = PROTECTS, .help = "Paths that cannot be read"},
    {.name = "denyWrite", .type = TYPE_STRINGS, .flags = PROTECTS, .help = "Paths that cannot be changed"},
    {.name = "deny", .type = TYPE_STRINGS, .flags = PROTECTS},
    {.name = "allowRead", .type = TYPE_STRINGS, .help = "Paths to reopen inside a denyRead"},
    {.name = "allowWrite", .type = TYPE_STRINGS, .help = "Writable paths, beside the project"},
    {.name = "disabled", .type = TYPE_BOOL, .help = "Drop these rules in this scope and lower ones"},
    {.name = "allowManagedReadPathsOnly",
     .type = TYPE_BOOL,
     .flags = PROTECTS,
     .help = "Count only the managed allowRead"},
    {.name = "allowGitConfig"},
    {},
};

static const Key TLS_KEYS[] = {
    {.name = "caCertPath", .type = TYPE_STRING, .help = "Your own CA"},
    {.name = "caKeyPath", .type = TYPE_STRING, .flags = PROTECTS, .help = "Its key, which is then denied"},
    {.name = "extraCaCertPaths", .type = TYPE_STRINGS, .help = "More roots for the session to trust"},
    {.name = "excludeDomains",
     .type = TYPE_STRINGS,
     .flags = PROTECTS,
     .help = "Hosts that are never terminated"},
    {},
};

static const Key NETWORK_KEYS[] = {
    {.name = "allowedDomains", .type = TYPE_STRINGS, .flags = PROTECTS, .help = "Hosts that can be reached"},
    {.name = "deniedDomains",
     .type = TYPE_STRINGS,
     .flags = PROTECTS,
     .help = "Hosts that cannot be reached"},
    {.name = "deny", .type = TYPE_STRINGS, .flags = PROTECTS},
    {.name = "strictAllowlist", .type = TYPE_BOOL, .flags = PROTECTS, .help = "Ignore a repository's hosts"},
    {.name = "allowManagedDomainsOnly",
     .type = TYPE_BOOL,
     .flags = PROTECTS,
     .help = "Count only the managed hosts"},
    {.name = "tlsTerminate",
     .type = TYPE_OBJECT,
     .flags = PROTECTS,
     .keys = TLS_KEYS,
     .help = "Turns swapping on; {} is enough"},
    {.name = "httpProxyPort",
     .type = TYPE_PORT,
     .flags = PROTECTS,
     .help = "A local HTTP proxy to go out through"},
    {.name = "socksProxyPort",
     .type = TYPE_PORT,
     .flags = PROTECTS,
     .help = "A local SOCKS proxy to go out through"},
    {.name = "allowUnixSockets", .type = TYPE_STRINGS, .help = "The host's sockets that can be reached"},
    {.name = "allowAllUnixSockets", .type = TYPE_BOOL, .help = "Open all of the host's sockets"},
    {.name = "allowLocalBinding"},
    {.name = "allowMachLookup"},
    {.name = "enableWeakerNetworkIsolation"},
    {},
};

static const Key SANDBOX_KEYS[] = {
    {.name = "credentials", .type = TYPE_OBJECT, .flags = PROTECTS | STRICT, .keys = CREDENTIALS_KEYS},
    {.name = "filesystem", .type = TYPE_OBJECT, .flags = PROTECTS, .keys = FILESYSTEM_KEYS},
    {.name = "network", .type = TYPE_OBJECT, .flags = PROTECTS, .keys = NETWORK_KEYS},
    {.name = "enabled", .type = TYPE_BOOL, .flags = KEY_IGNORED},
    {.name = "failIfUnavailable", .type = TYPE_BOOL, .flags = KEY_IGNORED},
    {.name = "allowUnsandboxedCommands", .type = TYPE_BOOL, .flags = PROTECTS},
    {.name = "enableWeakerNestedSandbox", .type = TYPE_BOOL, .help = "Allow mount namespaces inside run"},
    {.name = "allowAppleEvents"},
    {.name = "allowPty"},
    {.name = "autoAllowBashIfSandboxed"},
    {.name = "bwrapPath"},
    {.name = "enabledPlatforms"},
    {.name = "enableWeakerNetworkIsolation"},
    {.name = "excludedCommands"},
    {.name = "ignoreViolations"},
    {.name = "ripgrep"},
    {.name = "socatPath"},
    {},
};

static const Key PERMISSIONS_KEYS[] = {
    {.name = "deny", .type = TYPE_STRINGS, .flags = PROTECTS},
    {.name = "allow", .type = TYPE_STRINGS},
    {.name = "additionalDirectories",
     .type = TYPE_STRINGS,
     .help = "Writable directories, beside the project"},
    {},
};

static const Key TOP_KEYS[] = {
    {.name = "sandbox", .type = TYPE_OBJECT, .flags = PROTECTS, .keys = SANDBOX_KEYS},
    {.name = "permissions", .type = TYPE_OBJECT, .flags = PROTECTS | SHARED, .keys = PERMISSIONS_KEYS},
    {},
};

const Key TOP_KEY = {.name = "the file", .type = TYPE_OBJECT, .flags = SHARED, .keys = TOP_KEYS};
