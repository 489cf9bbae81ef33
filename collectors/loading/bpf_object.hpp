#pragma once

#include <bpf/libbpf.h>

#include <cstring>
#include <functional>

#include "base/bytes.hpp"
#include "base/handles.hpp"
#include "collectors/loading/hooks.hpp"
#include "collectors/loading/kernel_btf.hpp"

namespace kerntop {

// libbpf refuses options whose padding is not zero, which braces do not promise.
template <typename Options>
void clear_options(Options& options) {
  std::memset(&options, 0, sizeof options);
  options.sz = sizeof options;
}

using Link = Owned<bpf_link, bpf_link__destroy>;

// How many values a per-CPU map has for each key. Throws Failure.
int possible_cpus();

// Runs a program that is on no hook, and returns what it does. Throws Failure.
uint32_t run_program(const bpf_program* program);

// What all BPF objects have in common. Destruction detaches and unloads.
class BpfObject {
 public:
  BpfObject(const BpfObject&) = delete;
  BpfObject& operator=(const BpfObject&) = delete;

  [[nodiscard]] bpf_object* object() const { return object_; }
  // Attaches, in source order, every loaded program that names its own hook. Throws Failure.
  void attach_hooks();
  // Attaches a raw_tp program to the tracepoint. Null if this kernel lacks that. Throws Failure.
  [[nodiscard]] Link attach_to(const bpf_program* program, const std::string& tracepoint) const;
  // In the opposite order.
  void detach_hooks();
  // The terms of a hook that is all of those programs, which charge() for their events. `forget` drops what
  // they have left open when they come off.
  Hook::Terms hook_terms(std::string events, std::function<void()> forget = nullptr);
  // What the programs have charged so far, at this machine's prices.
  [[nodiscard]] int64_t spent_ns() const;
  // What the programs cannot tell on this kernel, as a reason to degrade a tab; see bpf/common/gaps.h.
  [[nodiscard]] std::string gaps() const;
  static Link attach(const bpf_program* program);
  // Events dropped since the last call: by the programs, and by the kernel when a program interrupts itself.
  int64_t take_lost();
  // Objects that are loaded from now on get ring buffers of at most that size.
  static void limit_rings(size_t bytes);
  // Is shown each object just before it loads, with its ELF file and the file that has the kernel's types.
  // Tests set it, before any thread is started.
  static inline std::function<void(bpf_object* object, std::string_view elf, int types_fd)> before_load;

 protected:
  explicit BpfObject(const KernelBtf& btf);
  ~BpfObject() = default;

  void reopen(bpf_object_skeleton* skeleton, const void* build, size_t size);
  void prepare_to_load(const bpf_object_skeleton& skeleton);
  static void check_variables(const bpf_object_skeleton& skeleton);
  [[noreturn]] static void fail_to(const char* action, int error);

  const KernelBtf& btf_;
  Fd types_file_;  // what libbpf takes for the kernel's types, until the load
  std::string types_path_;
  bpf_object_open_opts options_{};
  bpf_object* object_ = nullptr;
  std::vector<Link> links_;

 private:
  [[nodiscard]] uint64_t tally(uint32_t which) const;

  int64_t lost_so_far_ = 0;
};

template <typename Skeleton>
class Bpf : public BpfObject {
 public:
  explicit Bpf(const KernelBtf& btf) : BpfObject(btf), skeleton_(Skeleton::open(&options_)) {
    if (!skeleton_) fail_to("open", errno);
    size_t size = 0;
    const void* basic = basic_build(skeleton_.get(), &size);
    if (btf.needs_basic_build()) reopen(skeleton_->skeleton, basic, size);
    object_ = skeleton_->obj;
  }
  Bpf(const Bpf&) = delete;
  Bpf& operator=(const Bpf&) = delete;
  ~Bpf() { links_.clear(); }

  Skeleton* operator->() const { return skeleton_.get(); }

  void load() {
    prepare_to_load(*skeleton_->skeleton);
    if (const int error = Skeleton::load(skeleton_.get())) fail_to("load", -error);
    check_variables(*skeleton_->skeleton);
    types_file_ = Fd();
  }

 private:
  struct Destroy {
    void operator()(Skeleton* skeleton) const { Skeleton::destroy(skeleton); }
  };

  std::unique_ptr<Skeleton, Destroy> skeleton_;
};

// A task iterator program, whose output is a run of records.
class TaskIterator {
 public:
  explicit TaskIterator(bpf_program* program);

  template <typename Record, typename Visit>
  void each(Visit visit) {
    run([&](std::string_view bytes) {
      size_t at = 0;
      for (; at + sizeof(Record) <= bytes.size(); at += sizeof(Record))
        visit(load<Record>(bytes.data() + at));
      return at;
    });
  }

  // `consume` returns how many bytes it has used. It is given the rest again, with what follows.
  void run(const std::function<size_t(std::string_view)>& consume);
  // For a program that is run only for what it does.
  void run() {
    run([](std::string_view output) { return output.size(); });
  }

 private:
  Link link_;
};

// Reads a BPF ring buffer. fd() turns readable only when the ring is filling up.
class RingReader {
 public:
  RingReader(const bpf_map* ring, std::function<void(std::string_view)> on_record);
  RingReader(const RingReader&) = delete;
  RingReader& operator=(const RingReader&) = delete;
  ~RingReader() = default;

  [[nodiscard]] int fd() const { return ring_buffer__epoll_fd(ring_.get()); }
  // Hands over at least everything that was there when it was called.
  void drain();

 private:
  std::function<void(std::string_view)> on_record_;
  size_t capacity_;
  size_t consumed_ = 0;
  Owned<ring_buffer, ring_buffer__free> ring_;
};

}  // namespace kerntop
