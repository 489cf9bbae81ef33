// File systems that run out of blocks or inodes.
#include <sys/syscall.h>

#include "collectors/resources/spaces.hpp"

namespace kerntop {
namespace {

Value used_bytes(const SpaceAnswer& answer) { return answer.bytes - answer.free_bytes; }

// File systems begin to refuse a little before they say that nothing is left.
bool is_out_of_blocks(const SpaceAnswer& answer) {
  constexpr Value kMostSlackBytes = 1 << 20;
  return answer.bytes > 0 && answer.available_bytes <= std::min(answer.bytes / 200, kMostSlackBytes);
}

bool is_out_of_inodes(const SpaceAnswer& answer) { return answer.inodes > 0 && answer.free_inodes == 0; }

// An overlay gives the figures of the file system that it writes to.
bool is_same_space(const SpaceAnswer& left, const SpaceAnswer& right) {
  return left.bytes == right.bytes && left.inodes == right.inodes;
}

class FileSystems : public Watch {
 public:
  explicit FileSystems(Kernel& kernel) : spaces_(kernel) {}

  void look(Round& round) override {
    // Each measurement costs a process.
    constexpr int64_t kEveryNs = 4500 * kMillisecond;
    spaces_.refresh(round.census, kEveryNs, round.deadline_ns);
    if (std::string trouble = spaces_.trouble(); !trouble.empty()) round.blind.push_back(std::move(trouble));
    std::vector<const Space*> near;
    for (const auto& [device, space] : spaces_.all()) {
      const SpaceAnswer& answer = space.answer;
      if (space.mount.type == "tmpfs" && answer.bytes > 0)
        round.memory_file_systems.push_back({device, space.mount.path, used_bytes(answer), answer.time_ns});
      if (is_near(answer.bytes - answer.available_bytes, answer.bytes) ||
          is_near(answer.inodes - answer.free_inodes, answer.inodes))
        near.push_back(&space);
    }
    for (const Measured& each : without_overlays(near)) measure(round, each, near);
  }

 private:
  struct Measured {
    const Space* space;
    std::vector<uint32_t> devices;  // its own, and those of the overlays on it

    [[nodiscard]] bool has(uint32_t device) const {
      return std::ranges::find(devices, device) != devices.end();
    }
  };

  static std::vector<Measured> without_overlays(std::vector<const Space*> spaces) {
    const auto is_overlay = [](const Space* space) { return space->mount.type == "overlay"; };
    std::ranges::stable_sort(spaces, {}, is_overlay);
    std::vector<Measured> distinct;
    for (const Space* space : spaces) {
      const auto below = std::ranges::find_if(distinct, [&](const Measured& each) {
        return is_overlay(space) && is_same_space(each.space->answer, space->answer);
      });
      if (below != distinct.end()) {
        below->devices.push_back(space->mount.device);
      } else {
        distinct.push_back({space, {space->mount.device}});
      }
    }
    return distinct;
  }

  // A call that takes a path does not tell where it failed, unless there is only one place where it can have.
  static bool is_only_candidate(const Measured& measured, const std::vector<const Space*>& near) {
    const SpaceAnswer& own = measured.space->answer;
    const auto rank = [](const SpaceAnswer& answer) {
      return is_out_of_inodes(answer) ? 2 : is_out_of_blocks(answer) ? 1 : 0;
    };
    return rank(own) > 0 && std::ranges::none_of(near, [&](const Space* other) {
             return !measured.has(other->mount.device) && rank(other->answer) >= rank(own);
           });
  }

  static void involve_holders(Round& round, const Measured& measured, Concern& concern) {
    round.wants_open_files = true;
    concern.set("at", measured.space->path()).set("viewer", int64_t{measured.space->viewer});
    std::vector<const OpenFiles::Group*> groups;
    for (const OpenFiles::Group& group : round.open_files.groups) {
      if (measured.has(group.device)) groups.push_back(&group);
    }
    const auto fastest = std::ranges::max_element(groups, {}, &OpenFiles::Group::gained_bytes);
    const OpenFiles::Group* grower =
        fastest != groups.end() && (*fastest)->gained_bytes > 0 ? *fastest : nullptr;
    if (grower != nullptr) concern.set("grower", int64_t{round.pid_of(grower->process)});
    std::ranges::sort(groups, std::greater(), [&](const OpenFiles::Group* group) {
      return std::pair(group == grower, group->bytes);
    });
    for (size_t index = 0; index < groups.size(); ++index) {
      const OpenFiles::Group& group = *groups[index];
      const bool named = index < Concern::kMostInRole;
      concern.involve(round.who(group.process), group.deleted ? role::kKeeper : role::kUser, group.bytes,
                      named ? path_of_descriptor(round.pid_of(group.process), group.largest.number) : "");
    }
  }

  static void measure(Round& round, const Measured& measured, const std::vector<const Space*>& near) {
    const Space& space = *measured.space;
    const SpaceAnswer& answer = space.answer;
    const bool no_inodes = is_out_of_inodes(answer);
    const auto failed_here = [&](const Refusal& refusal) {
      if (refusal.key.error != ENOSPC || refusal.key.call == SYS_inotify_add_watch) return false;
      return refusal.key.device != 0 ? measured.has(refusal.key.device) : is_only_candidate(measured, near);
    };
    const bool written = std::ranges::any_of(round.open_files.groups, [&](const OpenFiles::Group& group) {
      return group.writes && measured.has(group.device);
    });
    // What only root may use is not counted, as df has it.
    const Value used = used_bytes(answer);
    const bool no_blocks = is_out_of_blocks(answer);
    const Fill blocks{
        resource::kBlocks,
        space.mount.device,
        space.mount.path,
        used,
        no_blocks ? used : used + answer.available_bytes,
        [&](const Refusal& refusal) { return (no_blocks || !no_inodes) && failed_here(refusal); },
        no_blocks && written,
        answer.time_ns};
    const Fill inodes{resource::kInodes,
                      space.mount.device,
                      space.mount.path,
                      answer.inodes - answer.free_inodes,
                      answer.inodes,
                      [&](const Refusal& refusal) { return no_inodes && failed_here(refusal); },
                      false,
                      answer.time_ns};
    for (const Fill* fill : {&blocks, &inodes}) {
      if (Concern* concern = round.measure(*fill)) {
        concern->set("reserved_bytes", answer.free_bytes - answer.available_bytes);
        involve_holders(round, measured, *concern);
      }
    }
  }

  Spaces spaces_;
};

}  // namespace

std::unique_ptr<Watch> watch_file_systems(Kernel& kernel) { return std::make_unique<FileSystems>(kernel); }

}  // namespace kerntop
