#include "collectors/probes/disk_probe.hpp"

#include <bpf/bpf.h>

#include <bit>

#include "base/text.hpp"
#include "bpf/disk.skel.h"
#include "collectors/kernel/kernel.hpp"

namespace kerntop {
namespace {

bool has_nothing_in_flight(const Label& disk) {
  const auto counts = read_file(fmt::format("/sys/class/block/{}/inflight", disk.name));
  return !counts || counts->find_first_of("123456789") == std::string::npos;
}

template <typename Visit>
void drain_spans(const bpf_map* map, Visit visit) {
  drain_map(bpf_map__fd(map), sizeof(device_key), sizeof(count_span),
            [&](const char* key, const char* span) { visit(load<device_key>(key), load<count_span>(span)); });
}

// Whether so many pages are on their way to disks that it matters whose they are.
bool writes_back_much() {
  constexpr int64_t kMuchKibibytes = 4096;
  return number_after(read_file("/proc/meminfo").value_or(""), "Writeback:").value_or(0) >= kMuchKibibytes;
}

}  // namespace

DiskProbe::DiskProbe(Kernel& kernel) : kernel_(kernel), tasks_(kernel.bpf_tasks()) {
  if (!tasks_.btf().has_tracepoint("block_bio_queue"))
    fail("this kernel has no block tracepoints (it needs CONFIG_BLOCK)");
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<disk_bpf>>(tasks_.btf());
  Bpf<disk_bpf>& bpf = *bpf_;
  bpf->rodata->bio_follows_queue = tasks_.btf().arguments_of("block_bio_queue") == 2;
  const size_t entries = kernel.table_entries();
  bpf_map__set_max_entries(bpf->maps.pending, static_cast<uint32_t>(std::max<size_t>(entries * 4, 4096)));
  bpf_map__set_max_entries(bpf->maps.dirtiers, static_cast<uint32_t>(std::max<size_t>(entries * 2, 4096)));
  tasks_.load_beside(bpf);
  hook_ = kernel.hooks().add(bpf.hook_terms("block requests", [&bpf] {
    drain_map(bpf_map__fd(bpf->maps.pending), sizeof(uint64_t), sizeof(pending_request), [](auto...) {});
  }));
  coverage_.emplace(hook_);
  begin_interval();
  table_.emplace(bpf->maps.table, entries);
  open_writers_.emplace(bpf->progs.list_open_writers);
  writer_ring_.emplace(bpf->maps.new_writers, [this](std::string_view record) {
    new_writers_.push_back(load<uint64_t>(record.data()));
  });
}

DiskProbe::~DiskProbe() = default;

std::string DiskProbe::gaps() const { return bpf_->gaps(); }

std::shared_ptr<DiskBatches> DiskProbe::subscribe() {
  const std::lock_guard lock(mutex_);
  return inboxes_.subscribe();
}

void DiskProbe::begin_interval() {
  auto& globals = *(*bpf_)->bss;
  // The 64 moments cover an interval, with some to spare for a late tick.
  globals.moment_shift = moment_shift_ =
      static_cast<uint32_t>(std::bit_width(static_cast<uint64_t>(kernel_.interval_ns() / 60)));
  globals.room_for_files = static_cast<int64_t>(kernel_.table_entries() / 2);
}

void DiskProbe::remember_writers(int64_t now_ns) {
  writer_ring_->drain();
  if (!new_writers_.empty()) tasks_.sync();
  for (const uint64_t key : std::exchange(new_writers_, {})) {
    if (auto info = tasks_.table().by_key(key)) writers_[key] = {std::move(*info), now_ns};
  }
}

void DiskProbe::forget_writers(int64_t now_ns) {
  constexpr size_t kMostWriters = 8192;
  if (now_ns - writers_checked_ns_ < 10 * kSecond && writers_.size() < 2 * kMostWriters) return;
  writers_checked_ns_ = now_ns;
  std::vector<int64_t> deaths;
  writers_.for_each([&](uint64_t key, Writer& writer) {
    if (auto info = tasks_.table().by_key(key)) writer = {std::move(*info), now_ns};
    deaths.push_back(writer.alive_ns);
  });
  // Dirty pages are written within 35 s, unless the machine is tuned otherwise or its disk is behind.
  int64_t oldest_ns = now_ns - 600 * kSecond;
  if (deaths.size() > kMostWriters) {
    std::nth_element(deaths.begin(), deaths.begin() + kMostWriters, deaths.end(), std::greater());
    oldest_ns = std::max(oldest_ns, deaths[kMostWriters]);
  }
  writers_.erase_if([&](const Writer& writer) { return writer.alive_ns <= oldest_ns; });
}

void DiskProbe::poll() {
  const std::lock_guard lock(mutex_);
  remember_writers(monotonic_ns());
}

uint32_t DiskProbe::loop_named(uint64_t digits) const {
  const auto text = std::bit_cast<std::array<char, sizeof digits>>(digits);
  return disks_->named("loop" + std::string(text.begin(), std::ranges::find(text, '\0')));
}

void DiskProbe::mark_if_exited(Task& task) {
  if (task.process->exited || tasks_.table().process(task.process->key)) return;
  auto gone = std::make_shared<Label>(*task.process);
  gone->exited = true;
  task.process = std::move(gone);
}

DiskUse DiskProbe::use_of(const disk_source& source) {
  DiskUse use{.task = Task::all(source.device == 0 ? other_label() : unknown_label()),
              .watched = kernel_.capture().watches_all(),
              .owner_type = static_cast<disk_owner>(source.owner_type),
              .device = source.device,
              .operation = static_cast<disk_operation>(source.operation)};
  if (source.owner_type == OWNER_LOOP) {
    use.watched = false;
    use.loop = loop_named(source.owner);
  } else if (source.owner_type == OWNER_CGROUP) {
    const Capture& capture = kernel_.capture();
    use.task.cgroup = tasks_.names().cgroup(source.owner);
    use.watched = !capture.names_tasks() && capture.filter.comm.empty() &&
                  capture.filter.admits_cgroup(use.task.cgroup->name);
  } else if (auto info = tasks_.table().by_key(source.owner)) {
    use.task = std::move(info->task);
    use.watched = info->watched;
  } else if (Writer* writer = writers_.find(source.owner)) {
    mark_if_exited(writer->info.task);
    use.task = writer->info.task;
    use.watched = writer->info.watched;
  }
  return use;
}

FlatMap<LabelPtr> DiskProbe::add_completed(DiskBatch& batch) {
  FlatMap<LabelPtr> files;
  bool synced = false;
  table_->take([&](const disk_key& key, const disk_totals& totals) {
    if (!std::exchange(synced, true)) {
      begin_interval();
      tasks_.sync();
      remember_writers(batch.tick_ns);
    }
    if (batch.coverage == 0 || (totals.requests == 0 && totals.bytes == 0)) return;
    DiskUse& use = batch.uses.emplace_back(use_of(key.source));
    if (key.file == TOO_MANY_FILES || use.device == 0) {
      use.file = other_label();
    } else if (key.file != 0) {
      use.file = files[totals.inode] = tasks_.names().file(totals.file);
    }
    use.inode = totals.inode;
    use.requests = static_cast<Value>(totals.requests);
    use.bytes = static_cast<Value>(totals.bytes);
    use.errors = static_cast<Value>(totals.errors);
    use.wait_ns = static_cast<Value>(totals.wait_ns);
    if (totals.max_ns != 0) use.max_wait_ns = static_cast<Value>(totals.max_ns);
    use.on_device_ns = static_cast<Value>(totals.wait_ns - totals.throttled_ns);
    use.busy_ns = static_cast<Value>(totals.busy_ns);
    use.moments = totals.moments;
    // The overflow entry mixes all bands.
    for (uint32_t bucket = 0; use.device != 0 && bucket < BAND_BUCKETS; ++bucket)
      use.latency.add(key.source.band * BAND_BUCKETS + bucket, totals.buckets[bucket]);
    for (Value* sum : {&use.requests, &use.bytes, &use.wait_ns, &use.on_device_ns, &use.busy_ns})
      *sum = for_whole_interval(*sum, batch.coverage);
  });
  return files;
}

void DiskProbe::add_in_flight(DiskBatch& batch, FlatMap<LabelPtr>& files) {
  const int pending = bpf_map__fd((*bpf_)->maps.pending);
  const int64_t now_ns = monotonic_ns();
  FlatMap<size_t> rows;
  FlatMap<bool> idle_disks;
  read_map(pending, sizeof(uint64_t), sizeof(pending_request), [&](const char* key, const char* value) {
    const auto request = load<pending_request>(value);
    const disk_source& source = request.source;
    const auto since_ns = static_cast<int64_t>(request.since_ns + request.throttled_ns);
    // A completion that was missed leaves its request behind.
    if (ever_lost_ && since_ns < now_ns - 2 * kSecond) {
      const auto [idle, created] = idle_disks.insert(source.device);
      if (created) *idle = has_nothing_in_flight(*disks_->label(source.device));
      if (*idle && bpf_map_delete_elem(pending, key) == 0) return;
    }
    const auto [row, created] =
        rows.insert(mix(mix(mix(source.owner, source.device), source.operation), request.inode));
    if (created) {
      *row = batch.uses.size();
      const LabelPtr* file = files.find(request.inode);
      batch.uses.push_back(use_of(source));
      batch.uses.back().inode = request.inode;
      if (request.inode != 0)
        batch.uses.back().file = file != nullptr ? *file : tasks_.names().file(FILE_UNKNOWN);
    }
    DiskUse& use = batch.uses[*row];
    const int64_t begin_ns = std::min(std::max(since_ns, sampled_ns_), now_ns);
    ++use.in_flight;
    use.in_flight_bytes += request.bytes;
    use.on_device_ns += now_ns - begin_ns;
    use.busy_ns = std::max(use.busy_ns, now_ns - begin_ns);
    use.moments |=
        moments_between(static_cast<uint64_t>(begin_ns), static_cast<uint64_t>(now_ns), moment_shift_);
  });
}

void DiskProbe::add_cost_waits(const DiskBatch& batch) {
  // io.cost makes a request wait a moment now and then, however little its cgroup asks for.
  constexpr int64_t kLeastWaitPercent = 5;
  const FlatMap<uint64_t> before = std::exchange(cost_waits_us_, {});
  drain_spans((*bpf_)->maps.cost_waits, [&](const device_key& key, const count_span& span) {
    const uint64_t place = mix(mix(key.who, key.device), static_cast<uint64_t>(Culprit::Kind::io_cost));
    const uint64_t* earlier_us = before.find(place);
    const auto waited_ns =
        static_cast<int64_t>(span.latest - (earlier_us != nullptr ? *earlier_us : span.first)) * 1000;
    cost_waits_us_[place] = span.latest;
    if (waited_ns <= batch.interval_ns * kLeastWaitPercent / 100) return;
    throttles_[place] = {.cgroup = tasks_.names().cgroup(key.who),
                         .device = key.device,
                         .seen_ns = batch.tick_ns,
                         .limit = Culprit::Kind::io_cost};
  });
}

void DiskProbe::add_throttles(DiskBatch& batch) {
  add_cost_waits(batch);
  drain_map(
      bpf_map__fd((*bpf_)->maps.throttles), sizeof(device_key), sizeof(throttle_limits),
      [&](const char* key_bytes, const char* value) {
        const auto key = load<device_key>(key_bytes);
        const auto limits = load<throttle_limits>(value);
        throttles_[mix(mix(key.who, key.device), key.is_write)] = {
            tasks_.names().cgroup(key.who),
            key.device,
            key.is_write != 0,
            limits.bytes_per_second != UINT64_MAX ? static_cast<Value>(limits.bytes_per_second) : kUnknown,
            limits.per_second != UINT32_MAX ? static_cast<Value>(limits.per_second) : kUnknown,
            batch.tick_ns};
      });
  // A low limit lets a large request go only every few seconds.
  throttles_.erase_if([&](const DiskThrottle& each) { return each.seen_ns < batch.tick_ns - 5 * kSecond; });
  throttles_.for_each([&](uint64_t /*key*/, const DiskThrottle& each) { batch.throttles.push_back(each); });
}

void DiskProbe::add_writers(DiskBatch& batch) {
  const auto add = [&](std::vector<DiskWriter>& into, uint64_t thread, uint32_t device, uint64_t bytes) {
    if (auto info = tasks_.table().by_key(thread))
      into.push_back({std::move(info->task), info->watched, device, static_cast<Value>(bytes)});
  };
  drain_spans((*bpf_)->maps.dirtied, [&](const device_key& key, const count_span& span) {
    if (span.latest > span.first) add(batch.dirtiers, key.who, key.device, span.latest - span.first);
  });
  drain_map(bpf_map__fd((*bpf_)->maps.relays), sizeof(uint64_t), sizeof(relayed_work),
            [&](const char* key, const char* value) {
              const auto work = load<relayed_work>(value);
              add(batch.relays, load<uint64_t>(key), work.loop != 0 ? loop_named(work.loop) : work.device,
                  work.bytes);
            });
}

// This goes through every descriptor on the machine.
void DiskProbe::list_open_files() {
  constexpr size_t kMostFiles = 32768;
  constexpr int64_t kLeastPauseNs = 5 * kSecond;
  constexpr int64_t kPausePerWork = 500;
  const int64_t began_ns = monotonic_ns();
  std::vector<OpenFile> files;
  open_writers_->each<open_writer>([&](const open_writer& file) {
    auto info =
        file.cached_pages > 0 && files.size() < kMostFiles ? tasks_.table().by_key(file.task) : std::nullopt;
    if (!info) return;
    const Value cached_bytes = static_cast<Value>(file.cached_pages) * page_bytes();
    files.push_back({file.inode,
                     {std::move(info->task), info->watched, disks_->whole(file.device), cached_bytes},
                     static_cast<Value>(file.written_bytes)});
  });
  std::ranges::sort(files, {}, &OpenFile::inode);
  open_files_ = std::make_shared<const std::vector<OpenFile>>(std::move(files));
  next_listing_ns_ = began_ns + std::max(kLeastPauseNs, (monotonic_ns() - began_ns) * kPausePerWork);
}

void DiskProbe::find_earlier_writers(DiskBatch& batch) {
  // Any machine has a few dirty pages, and those are not worth a listing.
  constexpr Value kLeastUnownedBytes = 1 << 20;
  constexpr int64_t kListingLastsNs = 120 * kSecond;
  if (batch.tick_ns > next_listing_ns_ + kListingLastsNs) open_files_.reset();
  batch.open_files = open_files_;
  const bool is_first = sampled_ns_ == 0;
  if ((is_first && writes_back_much()) ||
      (batch.tick_ns >= next_listing_ns_ && EarlierWrites::unlisted_bytes(batch) >= kLeastUnownedBytes)) {
    list_open_files();
    batch.open_files = open_files_;
  }
  earlier_writes_.assign(batch);
  if (!open_files_) return;
  for (DiskUse& use : batch.uses) {
    if (use.owner_type == OWNER_TASK && is_named(*use.task.process)) mark_if_exited(use.task);
  }
}

DiskBatches DiskProbe::take(DiskBatches& inbox, int64_t tick_ns) {
  const std::lock_guard lock(mutex_);
  if (tick_ns > sampled_ns_) {
    const int64_t count = hotplug_count();
    if (std::exchange(hotplug_count_, count) != count || !disks_)
      disks_ = std::make_shared<const Disks>("/sys/class/block");
    auto batch = std::make_shared<DiskBatch>();
    batch->tick_ns = tick_ns;
    batch->interval_ns = sampled_ns_ != 0 ? tick_ns - sampled_ns_ : kernel_.interval_ns().load();
    batch->disks = disks_;
    batch->coverage = coverage_->take();
    batch->lost = bpf_->take_lost();
    ever_lost_ = ever_lost_ || batch->lost > 0;
    FlatMap<LabelPtr> files = add_completed(*batch);
    add_in_flight(*batch, files);
    add_throttles(*batch);
    add_writers(*batch);
    find_earlier_writers(*batch);
    forget_writers(tick_ns);
    sampled_ns_ = tick_ns;
    inboxes_.post(batch);
  }
  return std::exchange(inbox, {});
}

}  // namespace kerntop
