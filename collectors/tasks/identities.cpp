#include "collectors/tasks/identities.hpp"

namespace kerntop {

void Identities::name(Identity& identity, const HostQuery& request, const std::string& text) const {
  if (request.uid) {
    identity.label = keyed_label(request.key, text, {{"uid", int64_t{*request.uid}}});
    identity.admitted = filter_.admits_user(*identity.label);
  } else {
    identity.label = text.empty() ? nullptr : named_label(text);
    identity.admitted = filter_.admits_container(text, request.cgroup);
  }
}

IdentityPtr Identities::user(std::optional<uint32_t> uid) {
  const uint64_t key = mix(1, uid ? *uid : UINT64_MAX);
  std::shared_ptr<Identity>& identity = all_[key];
  if (identity) return identity;
  identity = std::make_shared<Identity>();
  identity->admitted = filter_.user.empty();
  if (uid) {
    name(*identity, identity->request.emplace(HostQuery{key, uid}), std::to_string(*uid));
    next_due_ns_ = 0;
  }
  return identity;
}

IdentityPtr Identities::container(const LabelPtr& cgroup) {
  const uint64_t key = mix(2, cgroup ? cgroup->key : 0);
  std::shared_ptr<Identity>& identity = all_[key];
  if (identity) return identity;
  identity = std::make_shared<Identity>();
  const std::string path = cgroup ? cgroup->name : "";
  const HostQuery request{key, std::nullopt, ContainerClue::of(path), path};
  name(*identity, request, request.container.name);
  if (!request.container.id.empty() || !request.container.pod.empty()) {
    identity->request = request;
    next_due_ns_ = 0;
  }
  return identity;
}

std::vector<HostQuery> Identities::due(int64_t now_ns) {
  std::vector<HostQuery> requests;
  if (now_ns < next_due_ns_) return requests;
  next_due_ns_ = INT64_MAX;
  all_.for_each([&](uint64_t /*key*/, const std::shared_ptr<Identity>& identity) {
    if (!identity || !identity->request) return;
    if (identity->ask_at_ns <= now_ns) {
      requests.push_back(*identity->request);
      identity->pause_ns = std::clamp(2 * identity->pause_ns, kSecond / 2, 60 * kSecond);
      identity->ask_at_ns = now_ns + identity->pause_ns;
    }
    next_due_ns_ = std::min(next_due_ns_, identity->ask_at_ns);
  });
  return requests;
}

void Identities::learn(const std::vector<HostQuery>& answers) {
  for (const HostQuery& request : answers) {
    const std::shared_ptr<Identity>* identity = all_.find(request.key);
    if (identity == nullptr || !*identity || request.answer.empty()) continue;
    name(**identity, request, request.answer);
    if (request.settled) (*identity)->request.reset();
  }
}

void Identities::reclaim() {
  // Some are kept, since a user or a unit that comes back then has its name at once.
  constexpr size_t kKept = 1024;
  if (all_.size() > kKept)
    all_.erase_if([](const std::shared_ptr<Identity>& identity) { return identity.use_count() <= 1; });
}

}  // namespace kerntop
