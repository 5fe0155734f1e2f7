#include "masking/trust_store.h"

#include <fcntl.h>

#include "base/path.h"
#include "base/text.h"
#include "formats/format.h"
#include "masking/java_keystore.h"
#include "os/environment_list.h"
#include "os/file.h"

#define MAX_FILE_BYTES (16 * MIB)
#define JAVA_STORE "roots.jks"
#define WGET_SETTINGS "wgetrc"

typedef enum {
    USE_REPLACE,  /* names the tool's only roots */
    USE_OVERRIDE, /* names the tool's only roots; without it, the tool follows SSL_CERT_FILE */
    USE_ADD,      /* names roots beside those that the tool has built in */
    USE_IF_SET,   /* the tool follows one of the others unless this, or its own setting, is set */
} VariableUse;

typedef struct {
    const char *name;
    VariableUse use;
    /* The tool's own setting, which the variable overrides. */
    FileFormat format;
    const char *key, *files[3];
} Variable;

static const Variable VARIABLES[] = {
    {"SSL_CERT_FILE", USE_REPLACE},
    {"CURL_CA_BUNDLE", USE_OVERRIDE},
    {"GIT_SSL_CAINFO",
     USE_REPLACE,
     FORMAT_GIT_CONFIG,
     "sslCAInfo",
     {"~/.gitconfig", "~/.config/git/config", "/etc/gitconfig"}},
    {"REQUESTS_CA_BUNDLE", USE_REPLACE},
    {"PIP_CERT",
     USE_REPLACE,
     FORMAT_INI,
     "cert",
     {"~/.config/pip/pip.conf", "~/.pip/pip.conf", "/etc/pip.conf"}},
    {"AWS_CA_BUNDLE", USE_REPLACE, FORMAT_INI, "ca_bundle", {"~/.aws/config"}},
    {"CARGO_HTTP_CAINFO", USE_REPLACE, FORMAT_TOML, "cainfo", {"~/.cargo/config.toml"}},
    {"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", USE_REPLACE},
    {"NODE_EXTRA_CA_CERTS", USE_ADD},
    {"DENO_CERT", USE_ADD},
    {"NIX_SSL_CERT_FILE", USE_IF_SET},
    {"HTTPLIB2_CA_CERTS", USE_IF_SET},
    {"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", USE_IF_SET},
    {"NPM_CONFIG_CAFILE", USE_IF_SET},
    {"npm_config_cafile", USE_IF_SET, FORMAT_INI, "cafile", {".npmrc", "~/.npmrc", "/etc/npmrc"}},
};

static int read_file(const TrustPlan *plan, const char *path, size_t limit, Buffer *into)
{
    return plan->root_fd < 0 ? file_read(path, limit, into)
                             : file_read_in_root(plan->root_fd, path, limit, into);
}

static bool is_readable(int root_fd, const char *path)
{
    AUTO(close) int fd = root_fd < 0 ? -1 : open_in_root(root_fd, path);
    return root_fd < 0 ? access(path, R_OK) == 0 : fd >= 0;
}

const char *trust_find_system_roots(int root_fd)
{
    static const char *const PATHS[] = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                        "/etc/ssl/cert.pem"};
    ARRAY_EACH(path, PATHS)
        if (is_readable(root_fd, *path))
            return root_fd < 0 ? path_resolve(*path) : *path;
    return nullptr;
}

static char *find_keystore(const TrustPlan *plan)
{
    static const char OPTION[] = "-Djavax.net.ssl.trustStore=";
    const char *options = environment_lookup(plan->environment, "JAVA_TOOL_OPTIONS"),
               *home = environment_lookup(plan->environment, "JAVA_HOME");
    const char *named = options ? strstr(options, OPTION) : nullptr;
    if (named)
        return bytes_copy((Bytes){named + strlen(OPTION), strcspn(named + strlen(OPTION), " \t")});
    AUTO(free) char *own = xasprintf("%s/lib/security/cacerts", home ? home : "");
    const char *const directories[] = {own, "/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"};
    ARRAY_EACH(path, directories)
        if (is_readable(plan->root_fd, *path))
            return xstrdup(*path);
    return nullptr;
}

static void add_source(const TrustPlan *plan, Strings *sources, const char *path)
{
    /* A container's file may be in a volume, which is not there yet. */
    AUTO(free) char *real = nullptr;
    if (path && *path)
        real = plan->root_fd < 0 ? path_resolve(path) : path_join("/", path);
    if (real)
        strings_add_unique(sources, real);
}

static char *resolve_setting_path(const BaseDirectories *directories, const char *path)
{
    return skip_prefix(path, "~/") ? path_join(directories->home, path + 2)
                                   : path_join(directories->project, path);
}

typedef struct {
    const TrustPlan *plan;
    const char *path, *key;
    Strings *sources;
} SettingSearch;

static void add_configured_field(void *context, const ConfigField *field)
{
    const SettingSearch *search = context;
    /* npm also takes the certificates themselves. */
    if (bytes_equal_nocase(field->key, "ca") || bytes_equal_nocase(field->key, "ca[]"))
        add_source(search->plan, search->sources, search->path);
    if (!bytes_equal_nocase(field->key, search->key))
        return;
    AUTO(free) char *value = bytes_copy(field->value);
    AUTO(free) char *path = resolve_setting_path(search->plan->directories, value);
    add_source(search->plan, search->sources, path);
}

static void add_configured(const TrustPlan *plan, const Variable *variable, const char *file, Strings *into)
{
    AUTO(free) char *path = resolve_setting_path(plan->directories, file);
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    AUTO(diagnostics_clear) Diagnostics unused = {};
    SettingSearch search = {.plan = plan, .path = path, .key = variable->key, .sources = into};
    if (read_file(plan, path, MIB, &text) >= 0)
        (void)format_parse(variable->format, path, buffer_bytes(&text),
                           (FieldVisitor){.visit = add_configured_field, .context = &search}, &unused);
}

/* Returns the path of the bundle with `sources`, which it takes ownership of. */
static char *add_bundle(TrustPlan *plan, Strings sources)
{
    AUTO(free) char *expected = strings_join(&sources, "\n");
    VEC_EACH(bundle, &plan->bundles) {
        AUTO(free) char *known = strings_join(bundle, "\n");
        if (streq(known, expected)) {
            strings_clear(&sources);
            return xasprintf("%s/roots-%td.pem", plan->directory, bundle - plan->bundles.items);
        }
    }
    VEC_PUSH(&plan->bundles, sources);
    return xasprintf("%s/roots-%zu.pem", plan->directory, plan->bundles.len - 1);
}

static Strings get_default_sources(const TrustPlan *plan, VariableUse use)
{
    Strings sources = {};
    add_source(plan, &sources,
               use == USE_IF_SET ? nullptr : environment_lookup(plan->environment, "SSL_CERT_FILE"));
    add_source(plan, &sources,
               use == USE_REPLACE || (use == USE_OVERRIDE && sources.len == 0) ? plan->system_roots
                                                                               : nullptr);
    return sources;
}

static void plan_variable(TrustPlan *plan, const Variable *variable, Strings *environment)
{
    const char *value = environment_lookup(plan->environment, variable->name);
    bool set = value && *value;
    Strings sources =
        set && variable->use != USE_ADD ? (Strings){} : get_default_sources(plan, variable->use);
    add_source(plan, &sources, value);
    ARRAY_EACH(file, variable->files)
        if (*file && !set)
            add_configured(plan, variable, *file, &sources);
    if (variable->use == USE_IF_SET && sources.len == 0)
        return;
    AUTO(free) char *path = add_bundle(plan, sources);
    environment_set(environment, variable->name, path);
}

void trust_plan(TrustPlan *plan, Strings *environment)
{
    plan->system_roots = trust_find_system_roots(plan->root_fd);
    plan->keystore = find_keystore(plan);
    plan->java_roots = get_default_sources(plan, plan->keystore ? USE_ADD : USE_REPLACE);
    free(add_bundle(plan, get_default_sources(plan, USE_REPLACE)));
    ARRAY_EACH(variable, VARIABLES)
        plan_variable(plan, variable, environment);

    const char *before = environment_get(environment, "JAVA_TOOL_OPTIONS");
    AUTO(free)
    char *java =
        xasprintf("%s%s-Djavax.net.ssl.trustStore=%s/" JAVA_STORE " -Djavax.net.ssl.trustStoreType=JKS "
                  "-Djavax.net.ssl.trustStorePassword=" KEYSTORE_PASSWORD,
                  before ? before : "", before ? " " : "", plan->directory);
    AUTO(free) char *wget = path_join(plan->directory, WGET_SETTINGS);
    environment_set(environment, "JAVA_TOOL_OPTIONS", java);
    environment_set(environment, "SYSTEM_WGETRC", wget);
}

/* Only certificates are copied, since such a file can hold a private key too. */
static int add_certificates(const TrustPlan *plan, const char *path, Buffer *bundle)
{
    static const char END[] = "CERTIFICATE-----";
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    TRY(read_file(plan, path, MAX_FILE_BYTES, &text));
    buffer_reserve(bundle, text.len);
    /* In npm's settings, a line break is spelt out. */
    for (char *escape = text.data; escape && (escape = strstr(escape, "\\n"));)
        memcpy(escape, "\r\n", 2); /* NOLINT(bugprone-not-null-terminated-result) */
    for (const char *at = buffer_bytes(&text).data, *end;
         (at = strstr(at, "-----BEGIN ")) && (end = strstr(at, "-----END ")); at = end) {
        const char *stop = memmem(end, strcspn(end, "\r\n"), END, strlen(END));
        if (stop && memmem(at, strcspn(at, "\r\n"), END, strlen(END))) {
            buffer_add(bundle, (Bytes){at, (size_t)(stop - at) + strlen(END)});
            buffer_add_byte(bundle, '\n');
        }
    }
    return 0;
}

static int write_file(int directory, const char *name, const Buffer *content, Diagnostics *diagnostics)
{
    unlinkat(directory, name, 0);
    TRY_OR(diagnostics, file_create(directory, name, 0444, buffer_bytes(content)), "cannot write %s", name);
    return 0;
}

static int write_for_java(const TrustPlan *plan, Bytes own, int directory, Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer pem = {};
    AUTO(buffer_clear) Buffer before = {.sensitive = true};
    AUTO(buffer_clear) Buffer store = {};
    buffer_add(&pem, own);
    VEC_EACH(source, &plan->java_roots)
        (void)add_certificates(plan, *source, &pem);
    if (plan->keystore)
        (void)read_file(plan, plan->keystore, MAX_FILE_BYTES, &before);
    keystore_make(buffer_bytes(&pem), buffer_bytes(&before), &store);
    return write_file(directory, JAVA_STORE, &store, diagnostics);
}

static int write_for_wget(const TrustPlan *plan, int directory, Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer text = {};
    (void)read_file(plan, "/etc/wgetrc", MIB, &text);
    buffer_format(&text, "\nca_certificate = %s/" TRUST_FIRST_BUNDLE "\n", plan->directory);
    return write_file(directory, WGET_SETTINGS, &text, diagnostics);
}

int trust_write(const TrustPlan *plan, const Network *network, Bytes certificate, int directory,
                Diagnostics *diagnostics)
{
    if (!plan->directory)
        return 0;
    AUTO(buffer_clear) Buffer own = {};
    const TrustPlan here = {.root_fd = -1};
    buffer_add(&own, certificate);
    /* In an image without system roots, the variables replace the tools' built-in ones, so use the host's. */
    const char *host_roots =
        plan->root_fd >= 0 && !plan->system_roots ? trust_find_system_roots(-1) : nullptr;
    if (host_roots)
        (void)add_certificates(&here, host_roots, &own);
    VEC_EACH(extra, &network->extra_roots)
        TRY_OR(diagnostics, add_certificates(&here, *extra, &own), "cannot read %s (extraCaCertPaths)",
               *extra);
    VEC_EACH(sources, &plan->bundles) {
        AUTO(buffer_clear) Buffer bundle = {};
        AUTO(free) char *name = xasprintf("roots-%td.pem", sources - plan->bundles.items);
        buffer_add(&bundle, buffer_bytes(&own));
        /* A tool would have had no roots from a file that cannot be read. */
        VEC_EACH(source, sources)
            (void)add_certificates(plan, *source, &bundle);
        TRY(write_file(directory, name, &bundle, diagnostics));
    }
    TRY(write_for_java(plan, buffer_bytes(&own), directory, diagnostics));
    return write_for_wget(plan, directory, diagnostics);
}
