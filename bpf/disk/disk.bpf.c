// Times block requests, from the submission of their first bio to their completion. A request counts on the
// device that it was sent to, and not again on those that this device is built on.
#include "bpf/common/table.bpf.h"
#include "bpf/disk/disk_limits.bpf.h"
#include "bpf/disk/disk_owners.bpf.h"

DEFINE_TABLE(struct disk_key, struct disk_totals)

// By the bio's address.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);
  __type(key, __u64);
  __type(value, struct pending_request);
} pending SEC(".maps");

// When each process last had a request complete. One whose slot another has taken is taken to have had none.
enum { COMPLETION_SLOTS = 1024 };

struct completion_time {
  __u64 process;
  __u64 time_ns;
};

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, COMPLETION_SLOTS);
  __type(key, __u32);
  __type(value, struct completion_time);
} completions SEC(".maps");

__u32 moment_shift = 0;
// How many more entries may name a file in this interval. Files must not crowd processes out of the table.
__s64 room_for_files = 0;

// DISK_OPERATIONS for what is no transfer, such as a command to the driver.
static __always_inline __u8 operation_of(__u32 flags, __u32 bytes) {
  enum { READ = 0, WRITE = 1, DISCARD = 3, SECURE_ERASE = 5, ZONE_APPEND = 7, WRITE_ZEROES = 9 };
  const __u8 code = flags;
  if (code == READ) return DISK_READ;
  if (code == WRITE) return bytes ? DISK_WRITE : DISK_FLUSH;
  if (code == DISCARD || code == SECURE_ERASE) return DISK_DISCARD;
  return code == ZONE_APPEND || code == WRITE_ZEROES ? DISK_WRITE : DISK_OPERATIONS;
}

// A request that may not wait is turned back when a queue is full. Its sender tries again, and that counts.
static __always_inline bool is_turned_back(__u8 status) {
  enum { TRY_AGAIN = 12 };
  return status == TRY_AGAIN;
}

static __always_inline __u64 newly_busy(const struct pending_request* request, __u64 now) {
  const __u32 slot = request->process % COMPLETION_SLOTS;
  struct completion_time* last = bpf_map_lookup_elem(&completions, &slot);
  if (!last) return 0;
  const __u64 before = last->process == request->process ? last->time_ns : 0;
  *last = (struct completion_time){request->process, now};
  const __u64 released = request->since_ns + request->throttled_ns;
  const __u64 since = before > released ? before : released;
  return now > since ? now - since : 0;
}

static __always_inline struct disk_totals* totals_for(void* active, struct disk_key* key,
                                                      struct inode* inode) {
  if (!knows_request_files()) inode = 0;
  // An address is soon used again for another file.
  if (inode) key->file = mix((__u64)inode, BPF_CORE_READ(inode, i_ino));
  struct disk_totals* totals = bpf_map_lookup_elem(active, key);
  if (totals) return totals;
  const bool named = inode && TAKE_ONE(&room_for_files);
  if (inode && !named) key->file = TOO_MANY_FILES;
  totals = new_entry(active, key);
  if (!totals || !named) return totals;
  totals->inode = (__u64)inode;
  totals->file = name_by_inode(inode);
  return totals;
}

// Global, so that the verifier walks it once. A request that completes in parts is counted with its last.
VERIFIED_ONCE int count_request(const struct pending_request* request, __u32 bytes, bool failed,
                                bool finished) {
  void* active = active_table();
  if (!active || !request) return 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 waited = request->since_ns && request->since_ns < now ? now - request->since_ns : 0;
  const __u32 octave = log2_floor(waited | 8);
  __u64 bucket = octave * 8 + ((waited >> (octave - 3)) & 7);
  barrier_var(bucket);
  struct disk_key key = {request->source};
  key.source.band = bucket / BAND_BUCKETS;
  struct disk_totals* totals = totals_for(active, &key, (void*)request->inode);
  if (!totals) return 0;
  __sync_fetch_and_add(&totals->bytes, bytes);
  if (failed) __sync_fetch_and_add(&totals->errors, 1);
  if (!finished) return 0;
  __sync_fetch_and_add(&totals->requests, 1);
  if (!waited) return 0;
  __sync_fetch_and_add(&totals->wait_ns, waited);
  __sync_fetch_and_add(&totals->buckets[bucket % BAND_BUCKETS], 1);
  __sync_fetch_and_add(&totals->busy_ns, newly_busy(request, now));
  if (request->throttled_ns) __sync_fetch_and_add(&totals->throttled_ns, request->throttled_ns);
  if (waited > totals->max_ns) totals->max_ns = waited;
  totals->moments |= moments_between(request->since_ns + request->throttled_ns, now, moment_shift);
  return 0;
}

struct bio_chain {
  struct bio* next;
  __u64 bytes;  // of those that have completed
};

static long forget_bio(__u32 index, struct bio_chain* chain) {
  struct bio* bio = chain->next;
  const __u32 size = BPF_CORE_READ(bio, bi_iter.bi_size);
  if (!bio || size > chain->bytes) return 1;
  chain->bytes -= size;
  chain->next = BPF_CORE_READ(bio, bi_next);
  bpf_map_delete_elem(&pending, &bio);
  return 0;
}

// Whether a request whose submission was not seen only carries out one that counts on a device above. NVMe
// multipath passes requests on to hidden disks, and dm-multipath makes clones whose bios keep their old disk.
static __always_inline bool is_passed_on(struct request* request, struct bio* bio) {
  // Linux 5.17 renumbered a disk's flags, as it dropped this field.
  const int hidden = bpf_core_field_exists(((struct request___early*)0)->rq_disk) ? 0x400 : 2;
  return is_held(bio) || READ(disk_of(bio), flags) & hidden ||
         BPF_CORE_READ(request, q) != BPF_CORE_READ(disk_of(bio), queue);
}

// Completions attach first, so that no request is left in flight.
SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_request_done, struct request* request, __u8 status, unsigned int bytes) {
  enum { MOST_BIOS = 4096 };
  // The flushes that the block layer makes up have no bio. Those that asked for them complete afterwards.
  struct bio* bio = request->bio;
  if (!bio) return 0;
  note_cost_wait(bio);
  const bool finished = bytes >= request->__data_len;
  const __u64 address = (__u64)bio;
  const struct pending_request* known = bpf_map_lookup_elem(&pending, &address);
  struct pending_request found = {};
  if (known) {
    found = *known;
  } else {
    // It was sent before kerntop started, unless it is a lower layer's.
    found.source.operation = operation_of(request->cmd_flags, bytes);
    if (!bytes || found.source.operation == DISK_OPERATIONS || is_passed_on(request, bio)) return 0;
    found.source.device = number_of_disk(disk_of(bio));
    found.since_ns = request->start_time_ns;
    if (!own_by_dirtier(bio, &found)) own_by_cgroup(bio, &found.source);
  }
  if (!is_turned_back(status)) count_request(&found, bytes, status != 0, finished);
  if (finished && !bio->bi_next) {
    bpf_map_delete_elem(&pending, &address);
    return 0;
  }
  struct bio_chain chain = {BPF_CORE_READ(request, bio), bytes};
  REPEAT(MOST_BIOS, MOST_BIOS / 8, forget_bio, &chain);
  return 0;
}

// For devices that make no requests of their bios: device-mapper, md and zram.
SEC("tp_btf/block_bio_complete")
int BPF_PROG(on_bio_done, void* queue, struct bio* bio) {
  const __u64 address = (__u64)bio;
  const struct pending_request* known = bpf_map_lookup_elem(&pending, &address);
  // NVMe multipath tells of a request's first bio here, under the upper queue, before the whole completes.
  if (!known || read_word(&(__u64){(__u64)queue}) != (__u64)BPF_CORE_READ(disk_of(bio), queue)) return 0;
  const struct pending_request found = *known;
  bpf_map_delete_elem(&pending, &address);
  if (!is_turned_back(bio->bi_status)) count_request(&found, found.bytes, bio->bi_status != 0, true);
  return 0;
}

// The bio has become part of an earlier one's request.
SEC("tp_btf/block_bio_backmerge")
int on_merge(__u64* context) {
  const __u64 address = (__u64)BIO_ARGUMENT(context, 2);
  bpf_map_delete_elem(&pending, &address);
  return 0;
}

// The front of a bio that is too large becomes a bio of its own, chained to the rest.
SEC("tp_btf/block_split")
int on_split(__u64* context) {
  struct bio* front = BIO_ARGUMENT(context, 1);
  const __u64 rest = (__u64)BPF_CORE_READ(front, bi_private);
  struct pending_request* whole = bpf_map_lookup_elem(&pending, &rest);
  if (!whole || whole->source.device != number_of_disk(disk_of(front))) return 0;
  struct pending_request part = *whole;
  part.bytes = front->bi_iter.bi_size;
  whole->bytes -= part.bytes;
  const __u64 address = (__u64)front;
  if (bpf_map_update_elem(&pending, &address, &part, BPF_ANY) != 0) count_lost();
  return 0;
}

SEC("tp_btf/block_bio_queue")
int on_submit(__u64* context) {
  charge(PRICE_OF_DISK_REQUEST);
  struct bio* bio = BIO_ARGUMENT(context, 1);
  struct task_struct* task = current_task();
  const __u32 flags = READ(task, flags);
  struct pending_request request = {.bytes = bio->bi_iter.bi_size};
  request.source.operation = operation_of(bio->bi_opf, request.bytes);
  if (request.source.operation == DISK_OPERATIONS) return 0;
  // The limit may be on any layer.
  const bool throttled = flags & PROCESS_WORKQUEUE && releases_throttled(task, bio);
  if (throttled) note_throttle(bio, request.source.operation != DISK_READ);
  // A stacked driver passes bios down from within their submission, or from its own threads.
  if ((flags & PROCESS_KERNEL_THREAD || READ((struct task_struct___disk*)task, bio_list)) && is_held(bio))
    return 0;
  request.since_ns = bpf_ktime_get_ns();
  request.source.device = number_of_disk(disk_of(bio));
  find_owner(task, bio, throttled, &request);
  const __u64 address = (__u64)bio;
  if (bpf_map_update_elem(&pending, &address, &request, BPF_NOEXIST) == 0) return 0;
  // The table is full, or the last bio at this address completed unseen.
  count_lost();
  bpf_map_update_elem(&pending, &address, &request, BPF_EXIST);
  return 0;
}

// A kernel that is built without a controller has nothing to tell of it.
SEC("raw_tp")
int gaps(void* context) {
  return GAP_UNLESS(REQUEST_FILES, knows_request_files()) |
         GAP_UNLESS(REQUEST_CGROUPS, knows_request_cgroups() || !bpf_core_type_exists(struct blkcg_gq)) |
         GAP_UNLESS(IO_LIMITS, knows_throttles() || !bpf_core_type_exists(struct throtl_grp)) |
         GAP_UNLESS(IO_LIMITS, knows_cost_waits() || !bpf_core_type_exists(struct ioc_gq));
}
