#include "collectors/tasks/task_table.hpp"
#include "tests/unit/fake_root.hpp"

namespace kerntop {
namespace {

std::string container_id(char digit) { return std::string(63, digit) + "0"; }

}  // namespace

TEST_CASE("containers, pods and units are told from cgroup paths") {
  const std::string id = container_id('a');
  const std::string uid = "0b1c2d3e-1111-2222-3333-444455556666";
  const std::string slice = "kubepods-burstable-pod0b1c2d3e_1111_2222_3333_444455556666.slice";
  const std::vector<std::string> in_pods{
      "/kubepods.slice/kubepods-burstable.slice/" + slice + "/cri-containerd-" + id + ".scope",
      "/kubepods.slice/" + slice + "/crio-" + id + ".scope/container",
      "/system.slice/containerd.service/" + slice + ":cri-containerd:" + id,
      "/kubepods/besteffort/pod" + uid + "/" + id, "/kubepods/pod" + uid + "/crio-" + id};
  for (const std::string& path : in_pods) {
    const ContainerClue clue = ContainerClue::of(path);
    CHECK((clue.id == id && clue.pod == uid && clue.name == "aaaaaaaaaaaa"));
  }
  const std::vector<std::string> in_containers{"/docker/" + id + "/docker/" + container_id('b'),
                                               "/system.slice/docker-" + id + ".scope",
                                               "/machine.slice/libpod-" + id + ".scope/container"};
  for (const std::string& path : in_containers) {
    CHECK((ContainerClue::of(path).id == id && ContainerClue::of(path).pod.empty()));
  }
  CHECK(ContainerClue::of("/lxc.payload.web/system.slice/cron.service").name == "web");
  CHECK(ContainerClue::of("/lxc/101/ns").name == "101");
  CHECK(ContainerClue::of("/system.slice/podman.service/worker").name == "podman.service");
  CHECK(ContainerClue::of("/user.slice/user-1000.slice/user@1000.service/app.slice/mail.service").name ==
        "mail.service");
  CHECK((ContainerClue::of("/").name.empty() && ContainerClue::of("/batch/a" + id).name.empty()));
}

TEST_CASE("names come from files on the host") {
  const FakeRoot root;
  const std::string pod = "0b1c2d3e-1111-2222-3333-444455556666";
  root.write("/etc/passwd", "broken\nroot::0:0::/:\ntoor:x:0:0::/:\nwww-data:x:33:33::/:\n");
  root.write("/var/log/containers/db-0_shop_my-sql-" + container_id('a') + ".log", "");
  root.write("/var/log/pods/shop_db-0_" + pod + "/my-sql/0.log", "");
  root.write("/var/lib/docker/containers/" + container_id('c') + "/config.v2.json",
             R"({"Env":["X=\"Name\":\"/no\""],"MountPoints":{"/d":{"Name":"volume"}},"Name": "/cache"})");
  root.write(
      "/var/lib/containers/storage/overlay-containers/containers.json",
      R"([{"id":")" + container_id('e') + R"("},{"id":")" + container_id('d') + R"(","names":["mail"]}])");
  std::vector<HostQuery> requests{{0, 0U}, {0, 33U}, {0, 7U}};
  for (const char digit : {'a', 'b', 'c', 'd', 'e'})
    requests.push_back(
        {0, std::nullopt, ContainerClue::of((digit < 'c' ? "/pod" + pod : "") + "/" + container_id(digit))});
  look_up_names(requests, root.path());
  std::vector<std::string> answers(requests.size());
  std::ranges::transform(requests, answers.begin(), &HostQuery::answer);
  CHECK(answers == std::vector<std::string>{"root", "www-data", "", "shop/db-0/my-sql",
                                            "shop/db-0/bbbbbbbbbbbb", "cache", "mail", ""});
  CHECK((requests[3].settled && !requests[4].settled));
}

TEST_CASE("a filter admits a container once it has its name, which is asked for less and less often") {
  Filter filter;
  filter.container = "db-*";
  Identities identities(filter);
  const IdentityPtr container = identities.container(named_label("/docker/" + container_id('a')));
  CHECK((container->label->name == "aaaaaaaaaaaa" && !container->admitted));
  size_t asked = 0;
  for (int64_t second = 0; second < 600; ++second) asked += identities.due(second * kSecond).size();
  CHECK((asked >= 10 && asked <= 20));
  std::vector<HostQuery> requests = identities.due(1000 * kSecond);
  requests.at(0).answer = "shop/db-0/mysql";
  requests.at(0).settled = true;
  identities.learn(requests);
  CHECK((container->admitted && identities.due(2000 * kSecond).empty()));
}

}  // namespace kerntop
