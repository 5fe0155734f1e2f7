#include "guard/shared_policy.h"

#include "guard/guard.h"
#include "loader/cgroup_selector.h"
#include "policy/fleet_files.h"

int shared_policy_set(const Pins *pins, Record *member)
{
    struct session current;
    if (policy_map_lookup(pins, member->id, &current) >= 0 && !(current.mode & MODE_SHARED_POLICY))
        return -EBUSY;
    uint32_t mode = member->pod ? MODE_POD_IDENTIFIED : 0;
    if (member->rule && streq(member->rule, POD_DEFAULT_RULE))
        mode = MODE_POD_DEFAULT;
    member->kind = SESSION_KIND_MEMBER;
    TRY(record_save(member));
    return policy_map_bind_shared(pins, member->id, member->rule ? shared_policy_id(member->rule) : 0, mode);
}

void shared_policy_unset(const Pins *pins, uint64_t cgroup)
{
    struct session session;
    if (policy_map_lookup(pins, cgroup, &session) >= 0 && session.mode & MODE_SHARED_POLICY)
        guard_end(pins, cgroup);
}

static void end_rules_except(const Pins *pins, const CgroupIds *kept)
{
    AUTO(vec_free) CgroupIds ids = {};
    policy_map_list(pins, &ids);
    VEC_EACH(id, &ids) {
        struct session rule, member;
        bool is_kept = !(*id & RULE_ID_BIT) || policy_map_lookup(pins, *id, &rule) < 0;
        VEC_EACH(kept_id, kept)
            is_kept |= *kept_id == *id;
        if (is_kept)
            continue;
        VEC_EACH(other, &ids)
            if (policy_map_lookup(pins, *other, &member) >= 0 && member.slot == rule.slot)
                shared_policy_unset(pins, *other);
        guard_end(pins, *id);
    }
}

void shared_policy_remove_unused(const CgroupIds *kept)
{
    AUTO(diagnostics_flush) Diagnostics diagnostics = {};
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    if (pins_open(false, &diagnostics, &pins) >= 0)
        end_rules_except(&pins, kept);
}

int shared_policy_end_all(Diagnostics *diagnostics)
{
    AUTO(pins_close) Pins pins = PINS_CLOSED;
    AUTO(vec_free) CgroupIds ids = {};
    TRY(pins_open(false, diagnostics, &pins));
    (void)unlink(state_get_path(SAVED_CONFIG_PATH));
    cgroup_selector_remove();
    (void)unlink(FLEET_FILES_LIST);
    end_rules_except(&pins, &(CgroupIds){});
    policy_map_list(&pins, &ids);
    VEC_EACH(id, &ids)
        shared_policy_unset(&pins, *id);
    guard_unload_if_idle(&pins);
    return 0;
}
