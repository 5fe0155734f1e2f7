#include "loader/btf.h"

#include "base/bytes.h"

int btf_types_parameter_count(const struct btf *btf, const char *function)
{
    int id = btf__find_by_name_kind(btf, function, BTF_KIND_FUNC);
    return id < 0 ? -ENOENT : btf_vlen(btf__type_by_id(btf, btf__type_by_id(btf, (uint32_t)id)->type));
}

static int get_member_offset(const struct btf *btf, const char *structure, const char *member)
{
    int id = btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT);
    TRY(id);
    const struct btf_type *type = btf__type_by_id(btf, (uint32_t)id);
    for (uint32_t i = 0; i < btf_vlen(type); i++)
        if (streq(btf__name_by_offset(btf, btf_members(type)[i].name_off), member))
            return (int)(btf_member_bit_offset(type, i) / 8);
    return -ENOENT;
}

int32_t btf_types_offset_from_inode(const char *module, const char *structure, const char *member)
{
    AUTO(btf__free) struct btf *kernel = btf__load_vmlinux_btf();
    if (!kernel)
        return 0;
    AUTO(btf__free) struct btf *loaded = btf__load_module_btf(module, kernel);
    int inode = get_member_offset(loaded ? loaded : kernel, structure, "vfs_inode");
    int requested = get_member_offset(loaded ? loaded : kernel, structure, member);
    return inode < 0 || requested < 0 ? 0 : requested - inode;
}

char *btf_types_find_enumerator(const char *prefix, int32_t value)
{
    AUTO(btf__free) struct btf *btf = btf__load_vmlinux_btf();
    for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        for (uint32_t i = 0; btf_is_enum(type) && i < btf_vlen(type); i++) {
            const char *suffix = skip_prefix(btf__name_by_offset(btf, btf_enum(type)[i].name_off), prefix);
            if (suffix && btf_enum(type)[i].val == value)
                return xstrdup(suffix);
        }
    }
    return nullptr;
}
