// Notes which cgroups' requests io.max and io.cost hold back, and on which device.
#pragma once

#include "bpf/disk/disk_spans.bpf.h"
#include "bpf/disk/disk_types.h"
#include "bpf/tasks/names.bpf.h"

// By the cgroup that sets the limit.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1024);
  __type(key, struct device_key);
  __type(value, struct throttle_limits);
} throttles SEC(".maps");

// The microseconds for which each cgroup has had a request waiting for io.cost.
struct span_map cost_waits SEC(".maps");

static __always_inline bool knows_policies(void) {
  return knows_request_cgroups() && HAS(blkcg_gq, pd) && HAS(blkcg_gq, parent);
}

static __always_inline bool knows_throttles(void) {
  return knows_policies() && knows_workers() && HAS(request_queue, td) && HAS(throtl_data, dispatch_work) &&
         HAS(worker, current_work) && HAS(throtl_grp, td) && HAS(throtl_grp, bps) && HAS(throtl_grp, iops);
}

static __always_inline bool knows_cost_waits(void) {
  return knows_policies() && HAS(bio, bi_iocost_cost) && HAS(ioc_gq, hweight_active) && HAS(ioc_gq, ioc) &&
         HAS(ioc, rqos.id) && (HAS(ioc_gq, stat.wait_us) || HAS(ioc_gq___early, local_stat.wait_us));
}

static __always_inline bool releases_throttled(struct task_struct* task, struct bio* bio) {
  if (!knows_throttles()) return false;
  struct throtl_data* throttle = BPF_CORE_READ(disk_of(bio), queue, td);
  struct worker* worker = worker_of(task);
  return throttle &&
         BPF_CORE_READ(worker, current_work) == __builtin_preserve_access_index(&throttle->dispatch_work);
}

struct tightest {
  struct blkcg_gq* group;
  struct throtl_data* throttle;
  __u64 is_write;
  struct cgroup* cgroup;
  struct throttle_limits limits;
};

// Each step looks at one policy of one group, on the way to the root.
static long tightest_step(__u32 index, struct tightest* walk) {
  struct blkcg_gq* group = walk->group;
  if (!group) return 1;
  const __u32 policies = bpf_core_field_size(group->pd) / sizeof(void*);
  if (index % policies == policies - 1) walk->group = BPF_CORE_READ(group, parent);
  struct throtl_grp* rules =
      (void*)read_word((__u64*)__builtin_preserve_access_index(&group->pd) + index % policies);
  if (!rules || BPF_CORE_READ(rules, td) != walk->throttle) return 0;
  // Until Linux 6.10 each direction had a low limit before its maximum.
  const __u64 stride = bpf_core_field_size(rules->bps) / (2 * sizeof(__u64));
  const __u64 slot = walk->is_write * stride + stride - 1;
  const __u64 bytes = read_word((__u64*)__builtin_preserve_access_index(&rules->bps) + slot);
  const __u32 requests = read_word((__u32*)__builtin_preserve_access_index(&rules->iops) + slot);
  if (bytes >= walk->limits.bytes_per_second && requests >= walk->limits.per_second) return 0;
  walk->limits = (struct throttle_limits){bytes, requests};
  walk->cgroup = BPF_CORE_READ(group, blkcg, css.cgroup);
  return 0;
}

static __always_inline void note_throttle(struct bio* bio, bool is_write) {
  enum { MOST_STEPS = 128 };
  if (!knows_throttles()) return;
  struct tightest walk = {
      BPF_CORE_READ(bio, bi_blkg), BPF_CORE_READ(disk_of(bio), queue, td), is_write, 0, {~0ULL, ~0U}};
  REPEAT(MOST_STEPS, MOST_STEPS / 3, tightest_step, &walk);
  const struct device_key key = {name_cgroup(walk.cgroup), number_of_disk(disk_of(bio)), is_write};
  if (key.who) bpf_map_update_elem(&throttles, &key, &walk.limits, BPF_ANY);
}

// When each group was last looked at, by a hash of its address.
enum { COST_SLOTS = 64 };
__u64 cost_looked_ns[COST_SLOTS] = {0};

// Nothing says which of a group's policies is io.cost, so each is tried for the marks of it.
static __noinline __u64 cost_wait_us(struct blkcg_gq* group) {
  enum { MOST_POLICIES = 8, WHOLE_WEIGHT = 1 << 16 };
  struct ioc_gq* found = 0;
  for (__u32 index = 0; index < MOST_POLICIES && !found; ++index) {
    if (index >= bpf_core_field_size(group->pd) / sizeof(void*)) return 0;
    struct ioc_gq* policy = (void*)read_word((__u64*)__builtin_preserve_access_index(&group->pd) + index);
    if (policy && BPF_CORE_READ(policy, hweight_active) - 1 < WHOLE_WEIGHT &&
        BPF_CORE_READ(policy, ioc, rqos.id) == bpf_core_enum_value(enum rq_qos_id, RQ_QOS_COST))
      found = policy;
  }
  if (!found) return 0;
  // Renamed in Linux 5.17.
  return bpf_core_field_exists(found->stat)
             ? BPF_CORE_READ(found, stat.wait_us)
             : BPF_CORE_READ((struct ioc_gq___early*)found, local_stat.wait_us);
}

// For a bio that has completed. The wait itself is over before a request exists, and has no tracepoint.
static __always_inline void note_cost_wait(struct bio* bio) {
  enum { LOOK_EVERY_NS = 2000000 };
  if (!knows_cost_waits() || !READ(bio, bi_iocost_cost)) return;
  struct blkcg_gq* group = BPF_CORE_READ(bio, bi_blkg);
  const __u64 now = bpf_ktime_get_ns();
  __u64* looked_ns = &cost_looked_ns[mix(0, (__u64)group) % COST_SLOTS];
  if (now - *looked_ns < LOOK_EVERY_NS) return;
  *looked_ns = now;
  const __u64 waited_us = cost_wait_us(group);
  if (!waited_us) return;
  note_count(&cost_waits, name_cgroup(BPF_CORE_READ(group, blkcg, css.cgroup)), number_of_disk(disk_of(bio)),
             waited_us);
}
