// without_fields [SKIPPED...]: sets up every tab, and has the kernel load each BPF object once without each
// field that it reads, but for those that match a pattern such as 'disk:bio.*'. Prints a line of JSON for
// each load.
#include <bpf/bpf.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collectors/kernel/kernel.hpp"
#include "collectors/loading/bpf_object.hpp"
#include "collectors/registry.hpp"
#include "collectors/userspace/helper/helper_main.hpp"
#include "collectors/userspace/thread_probe.hpp"
#include "tests/guest/fields/relocations.hpp"

namespace kerntop {
namespace {

using Fields = std::map<std::string, FieldUse>;

btf_member& member_of(btf* types, const FieldUse& field) {
  return btf_members(btf__type_by_id(types, field.type_id))[field.member];
}

// A name without its first letter is another's.
void hide(btf* types, const FieldUse& field) { ++member_of(types, field).name_off; }

// As before Linux 5.19.
void give_queues_their_older_names(btf* types, const Fields& fields) {
  for (const auto& [name, field] : fields) {
    const std::string newer = "cfs_rq.throttled_clock_pelt";
    if (name.starts_with("cfs_rq.throttled_clock_self")) hide(types, field);
    if (!name.starts_with(newer)) continue;
    const int offset = btf__add_str(types, ("throttled_clock_task" + name.substr(newer.size())).c_str());
    member_of(types, field).name_off = static_cast<uint32_t>(offset);
  }
}

class Trials {
 public:
  Trials(bpf_object* object, btf* types, int types_fd)
      : object_(object), types_(types), types_fd_(types_fd) {}
  Trials(const Trials&) = delete;
  Trials& operator=(const Trials&) = delete;
  ~Trials() {
    while (!children_.empty()) await_oldest();
  }

  // An object loads only once, so each trial is a child's.
  void start(const std::string& name, const std::set<std::string>& sections,
             const std::function<void()>& change) {
    if (children_.size() >= static_cast<size_t>(std::min(sysconf(_SC_NPROCESSORS_ONLN), 8L))) await_oldest();
    const pid_t child = fork();
    if (child < 0) fail("cannot fork: {}", error_text(errno));
    if (child == 0) try_loading(sections, change);
    children_.emplace_back(child, name);
  }

 private:
  static constexpr int kHasGap = 3;

  // An exception ends the child here, and does not take it back into its parent's work.
  [[noreturn]] void try_loading(const std::set<std::string>& sections,
                                const std::function<void()>& change) noexcept {
    change();
    uint32_t size = 0;
    const void* bytes = btf__raw_data(types_, &size);
    const int changed = memfd_create("types", 0);
    if (write(changed, bytes, size) != size || dup2(changed, types_fd_) < 0) _exit(2);
    const bpf_program* gaps = bpf_object__find_program_by_name(object_, "gaps");
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, object_) {
      if (program != gaps && !sections.contains(".text") &&
          !sections.contains(bpf_program__section_name(program)))
        bpf_program__set_autoload(program, false);
    }
    libbpf_set_print(nullptr);
    if (bpf_object__load(object_) != 0) _exit(1);
    _exit(gaps != nullptr && run_program(gaps) != 0 ? kHasGap : 0);
  }

  void await_oldest() {
    int status = -1;
    waitpid(children_.front().first, &status, 0);
    const bool has_gap = WIFEXITED(status) && WEXITSTATUS(status) == kHasGap;
    fmt::print(R"({{"field":"{}","loads":{},"has_gap":{}}}{})", children_.front().second,
               status == 0 || has_gap, has_gap, '\n');
    children_.erase(children_.begin());
  }

  bpf_object* object_;
  btf* types_;
  int types_fd_;
  std::vector<std::pair<pid_t, std::string>> children_;
};

void try_each_field(bpf_object* object, std::string_view elf, int types_fd, std::span<char*> skipped) {
  // libbpf may have cut the end of "NAME_bpf" off.
  const std::string object_name = bpf_object__name(object);
  const std::string prefix = object_name.substr(0, object_name.rfind("_b")) + ":";
  const Owned<btf, btf__free> types(btf__parse_raw(fmt::format("/proc/self/fd/{}", types_fd).c_str()));
  const Fields fields = fields_used(elf, bpf_object__btf(object), types.get());
  Trials trials(object, types.get(), types_fd);
  trials.start(prefix + "as before Linux 5.19", {".text"},
               [&] { give_queues_their_older_names(types.get(), fields); });
  for (const auto& field : fields) {
    const std::string name = prefix + field.first;
    if (std::ranges::none_of(skipped,
                             [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; }))
      trials.start(name, field.second.sections, [&] { hide(types.get(), field.second); });
  }
}

void load_everything() {
  Capture capture;
  capture.filter.pids = {getpid()};
  capture.io_from_bpf = true;
  capture.table_entries = 64;
  BpfObject::limit_rings(64 << 10U);
  Kernel kernel(capture, kSecond);
  kernel.part<ThreadProbe>();
  std::vector<TabEntry> tabs = registry(capture);
  for (const TabEntry& tab : tabs_for_findings(capture)) tabs.push_back(tab);
  for (const TabEntry& tab : tabs) {
    // That one has no program, and would need a tracefs instance.
    if (tab.spec->id == "memory") continue;
    try {
      tab.make(kernel);
    } catch (const Failure& failure) {
      fmt::print(stderr, "{}: {}\n", tab.spec->id, failure.what());
    }
  }
}

}  // namespace
}  // namespace kerntop

int main(int argc, char** argv) {
  if (const auto status = kerntop::run_helper_if_asked(argc, argv)) return *status;
  kerntop::BpfObject::before_load = [&](bpf_object* object, std::string_view elf, int types_fd) {
    kerntop::try_each_field(object, elf, types_fd, {argv + 1, argv + argc});
  };
  kerntop::load_everything();
}
