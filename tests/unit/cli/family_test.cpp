#include "cli/family.hpp"

#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("a name, a unit or a container is explained if it is one family") {
  const Relatives processes{{1, {"systemd"}},
                            {900, {"postgres", 1, "postgresql@15-main.service"}},
                            {20, {"postgres", 900, "postgresql@15-main.service"}},
                            {30, {"sh", 900, "postgresql@15-main.service"}},
                            {31, {"postgres", 30, "postgresql@15-main.service"}},
                            {40, {"nginx", 1, "shop/web-0/proxy"}},
                            {41, {"nginx", 40, "shop/web-0/proxy"}},
                            {39, {"bash", 1, "shop/web-0/proxy"}},
                            {50, {"nginx", 1, "shop/web-1/proxy"}}};
  using Pids = std::vector<int32_t>;
  CHECK(family_named("postgres", processes) == Pids{900, 20, 31});
  CHECK(family_named("postgresql", processes) == Pids{900, 20, 30, 31});
  CHECK(family_named("web-0", processes) == Pids{40, 39, 41});
  for (const char* name : {"nginx", "shop"}) {
    CHECK_THROWS_WITH(family_named(name, processes),
                      Has("nginx 40 with ") && Has("nginx 50 in shop/web-1/proxy"));
  }
  CHECK_THROWS_WITH(family_named("mysql", processes), Has("no process, unit or container is called 'mysql'"));
}

TEST_CASE("where a recording has no parents, only a service or a container makes namesakes a family") {
  CHECK(family_named("db", {{7, {"db", 0, "db.service"}}, {8, {"db", 0, "db.service"}}}) ==
        std::vector<int32_t>{7, 8});
  CHECK_THROWS_WITH(
      family_named("db", {{7, {"db", 0, "session-1.scope"}}, {8, {"db", 0, "session-1.scope"}}}),
      Has("could be db 7"));
}

}  // namespace kerntop
