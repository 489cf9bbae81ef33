#include "base/queue.hpp"

#include <memory>
#include <thread>

#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("a full queue leaves the item with its producer") {
  Queue<std::unique_ptr<int>> queue(1);
  auto first = std::make_unique<int>(1);
  auto second = std::make_unique<int>(2);
  CHECK(queue.try_push(first));
  CHECK_FALSE(queue.try_push(second));
  CHECK(*second == 2);
  CHECK(**queue.pop() == 1);
  CHECK_FALSE(queue.pop());
}

TEST_CASE("items cross between threads whole, once and in order") {
  constexpr int kItems = 50'000;
  Queue<std::vector<int>> queue(4);
  std::thread producer([&] {
    for (int number = 0; number < kItems; ++number) {
      std::vector<int> item{number, -number};
      while (!queue.try_push(item)) std::this_thread::yield();
    }
  });
  int wrong = 0;
  for (int expected = 0; expected < kItems; std::this_thread::yield()) {
    for (; const auto item = queue.pop(); ++expected)
      wrong += *item == std::vector<int>{expected, -expected} ? 0 : 1;
  }
  producer.join();
  CHECK(wrong == 0);
}

}  // namespace kerntop
