#include "collectors/tabs/blame/charges.hpp"

#include <array>

#include "base/flat_map.hpp"

namespace kerntop {
namespace {

// A busy machine has every thread wait behind every other, which would make a frame grow by the square.
constexpr size_t kMostCulprits = 8;
constexpr size_t kMostCgroups = 4;
// The stall that earns a thread one more culprit of its own.
constexpr Value kStallPerCulpritNs = 200'000;

uint64_t key_or_zero(const LabelPtr& label) { return label ? label->key : 0; }

// Leaves the heaviest first.
void merge_alike(std::vector<Charge>& charges) {
  if (charges.size() < 2) return;
  std::vector<Charge> merged;
  FlatMap<size_t> places;
  for (Charge& charge : charges) {
    auto key = static_cast<uint64_t>(charge.cause);
    for (const LabelPtr* label :
         {&charge.culprit.label, &charge.culprit.cgroup, &charge.wait, &charge.device, &charge.lock_site})
      key = mix(key, key_or_zero(*label));
    const auto [place, created] = places.insert(key);
    if (created) {
      *place = merged.size();
      merged.push_back(std::move(charge));
    } else {
      merged[*place].weight += charge.weight;
    }
  }
  std::stable_sort(merged.begin(), merged.end(),
                   [](const Charge& left, const Charge& right) { return left.weight > right.weight; });
  charges = std::move(merged);
}

void fold_smallest(std::vector<Charge>& charges, size_t kept) {
  const LabelPtr& others = CulpritLabels::others().label;
  if (charges.size() <= kept + 1) return;
  for (size_t index = kept; index < charges.size(); ++index) {
    if (charges[index].culprit.label->pid != 0) charges[index].culprit.label = others;
  }
  merge_alike(charges);
  size_t cgroups = 0;
  for (Charge& charge : charges) {
    if (charge.culprit.label == others && ++cgroups > kMostCgroups) charge.culprit.cgroup = other_label();
  }
  merge_alike(charges);
}

}  // namespace

const LabelPtr& cause_label(Cause cause) {
  const auto label = [](Cause which, std::vector<std::string> tabs) {
    return named_label(std::string(cause_name(which)), {{"explained_by", std::move(tabs)}});
  };
  static const std::array kLabels{label(Cause::cpu, {"sched"}),
                                  label(Cause::quota, {"sched"}),
                                  label(Cause::lock, {"stuck", "locks"}),
                                  label(Cause::peer, {"stuck"}),
                                  label(Cause::memory, {"faults", "memory"}),
                                  label(Cause::disk, {"disk"}),
                                  label(Cause::other, {"stuck"})};
  return kLabels.at(static_cast<size_t>(cause));
}

LabelPtr wait_label(const WaitKind& kind) { return named_label(std::string(kind.words)); }

CulpritLabels CulpritLabels::of(const Task& task, bool certain) {
  if (!is_named(*task.process)) return {unknown().label, task.cgroup};
  auto label = std::make_shared<Label>(*task.process);
  if (!certain) label->key = mix(label->key, 0);
  label->fields.push_back({"certain", certain});
  if (task.container && is_named(*task.container))
    label->fields.push_back({"container", task.container->name});
  return {std::move(label), task.cgroup};
}

CulpritLabels CulpritLabels::named(const Culprit& culprit, LabelPtr cgroup, bool certain) {
  if (!culprit.is_known()) return unknown();
  const std::string name = culprit.row_name();
  return {keyed_label(mix(hash_text(name), certain ? 1 : 0), name, {{"certain", certain}}),
          std::move(cgroup)};
}

const CulpritLabels& CulpritLabels::unknown() {
  static const CulpritLabels culprit{
      keyed_label(unknown_label()->key, unknown_label()->name, {{"certain", false}}), nullptr};
  return culprit;
}

const CulpritLabels& CulpritLabels::others() {
  static const CulpritLabels culprit{
      keyed_label(other_label()->key, other_label()->name, {{"certain", false}}), nullptr};
  return culprit;
}

void append_scaled(std::vector<Charge>& all, std::vector<Charge> more, double weight) {
  double total = 0;
  for (const Charge& charge : more) total += charge.weight;
  if (!(total > 0 && weight > 0)) return;
  for (Charge& charge : more) {
    charge.weight *= weight / total;
    all.push_back(std::move(charge));
  }
}

std::vector<Charge> deal(Value stall_ns, std::vector<Charge> charges, Charge fallback) {
  if (stall_ns <= 0) return {};
  std::erase_if(charges, [](const Charge& charge) { return !(charge.weight > 0); });
  if (charges.empty()) charges.push_back(std::move(fallback));
  merge_alike(charges);
  fold_smallest(charges, std::min(kMostCulprits, static_cast<size_t>(1 + stall_ns / kStallPerCulpritNs)));

  double total = 0;
  for (const Charge& charge : charges) total += charge.weight;
  // The heaviest takes what rounding leaves.
  charges[0].caused_ns = stall_ns;
  for (size_t index = 1; index < charges.size(); ++index) {
    charges[index].caused_ns =
        static_cast<Value>(static_cast<double>(stall_ns) * (charges[index].weight / total));
    charges[0].caused_ns -= charges[index].caused_ns;
  }
  std::erase_if(charges, [](const Charge& charge) { return charge.caused_ns <= 0; });
  return charges;
}

}  // namespace kerntop
