#include "collectors/tasks/host_names.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/fake_root.hpp"

namespace kerntop {
namespace {

std::string id_of(char digit) { return "c0ffee" + std::string(58, digit); }

std::string name_found(const FakeRoot& root, const std::string& cgroup) {
  std::vector<HostQuery> requests{{0, std::nullopt, ContainerClue::of(cgroup), cgroup}};
  look_up_names(requests, root.path());
  return requests[0].answer;
}

}  // namespace

TEST_CASE("a name may be longer than the kernel keeps, and there may be several") {
  const Filter filter{.comm = "payment-gateway-worker,pay[a,b]*,payroll"};
  for (const char* name : {"payment-gateway", "payb1", "payroll"}) CHECK(filter.admits_comm(name));
  for (const char* name : {"payment", "payment-gatewax", "nginx"}) CHECK(!filter.admits_comm(name));
  CHECK(filter.common_comm_prefix() == "pay");
  CHECK(Filter{.comm = "payment-gateway-w*"}.common_comm_prefix() == "payment-gateway");
  CHECK(!Filter{.comm = "*-gateway-worker-7"}.admits_comm("fifteen-letters"));
  CHECK(Filter{.comm = "a,b"}.admits_comm("a,b"));
}

TEST_CASE("any of several cgroups or users is admitted") {
  const Filter filter{.cgroup = "/pods/a,b,/pods/c/d", .user = "alice,33"};
  CHECK((filter.admits_cgroup("/pods/a,b/x") && filter.admits_cgroup("/pods/c/d") &&
         !filter.admits_cgroup("/pods/a")));
  CHECK(filter.common_cgroup_components() == std::vector<std::string>{"pods"});
  CHECK(filter.admits_user(*named_label("www-data", {{"uid", int64_t{33}}})));
  CHECK(!filter.admits_user(*named_label("bob", {{"uid", int64_t{3}}})));
}

TEST_CASE("a view finds a container by its id, a unit by its stem, and a process by its long name") {
  SnapshotBuilder builder(sched_spec());
  int32_t pid = 0;
  for (const auto& [container, cgroup] :
       {std::pair<std::string, std::string>{"shop/db-0/mysql", "/crio-" + id_of('a') + ".scope"},
        {"conmon", "/crio-conmon-" + id_of('a') + ".scope"},
        {"postgresql@15-main.service", "/system.slice/pg"}}) {
    ++pid;
    Task task = facts::task(pid, pid, pid == 3 ? "payment-gateway" : "other", cgroup);
    task.container = named_label(container);
    builder.add(task, {}, {{"run_ns", 1}});
  }
  const SnapshotPtr tab = builder.finish(kSecond);
  using Facts = std::vector<uint32_t>;
  for (const std::string& typed :
       {id_of('a'), id_of('a').substr(0, 12), "cri-o://" + id_of('a'), std::string("shop/db-0")})
    CHECK(Filter{.container = typed}.select(*tab) == Facts{0});
  CHECK(Filter{.container = "postgresql"}.select(*tab) == Facts{2});
  CHECK(Filter{.container = "postgresql@15-main,mysql"}.select(*tab) == Facts{0, 2});
  for (const char* typed : {"c0", "aaaaaaaaaaaa", "postgres"})
    CHECK(Filter{.container = typed}.select(*tab).empty());
  CHECK(Filter{.search = "payment-gateway-worker"}.select(*tab) == Facts{2});
}

TEST_CASE("a container is named where Docker's data has been moved, and under rootless Podman") {
  const FakeRoot root;
  root.write("/etc/docker/daemon.json", R"({"data-root": "/srv/docker"})");
  root.write("/srv/docker/containers/" + id_of('a') + "/config.v2.json", R"({"Name":"/shop"})");
  CHECK(name_found(root, "/system.slice/docker-" + id_of('a') + ".scope") == "shop");

  root.write("/run/containerd/io.containerd.runtime.v2.task/moby/" + id_of('b') + "/config.json",
             R"({"mounts":[{"source":"/mnt/big/containers/)" + id_of('b') + R"(/hostname"}]})");
  root.write("/mnt/big/containers/" + id_of('b') + "/config.v2.json", R"({"Name":"/cache"})");
  CHECK(name_found(root, "/docker/" + id_of('b')) == "cache");

  root.write("/etc/passwd", "alice:x:1000:1000::/home/alice:/bin/sh\n");
  root.write("/home/alice/.local/share/containers/storage/overlay-containers/containers.json",
             R"([{"id":")" + id_of('c') + R"(","names":["mail"]}])");
  const std::string slice = "/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-";
  CHECK(name_found(root, slice + id_of('c') + ".scope/container") == "mail");
  const ContainerClue monitor = ContainerClue::of(slice + "conmon-" + id_of('c') + ".scope");
  CHECK((monitor.name == "conmon" && monitor.id.empty()));
}

TEST_CASE("a pod in a node that is itself a container has its own name") {
  const FakeRoot root;
  const std::string node = "/system.slice/docker-" + id_of('a') + ".scope";
  const std::string pod =
      node + "/kubelet.slice/kubelet-kubepods-pod0b1c2d3e_1111_2222_3333_444455556666.slice";
  const std::string container = pod + "/cri-containerd-" + id_of('b') + ".scope";
  root.write("/var/lib/docker/containers/" + id_of('a') + "/config.v2.json",
             R"({"Name":"/kind-worker","MountPoints":{"/var":{"Name":"5f"}}})");
  CHECK(name_found(root, node + "/system.slice/kubelet.service") == "kind-worker");
  CHECK(name_found(root, container) == "kind-worker/c0ffeebbbbbb");
  root.write("/var/lib/docker/volumes/5f/_data/log/containers/db-0_shop_mysql-" + id_of('b') + ".log", "");
  CHECK(name_found(root, container) == "shop/db-0/mysql");
}

}  // namespace kerntop
