#pragma once

#include <span>

#include "collectors/waits/chain.hpp"

namespace kerntop {

// The threads whose user stacks are worth reading, each once. Owners come first, since the last may have to
// wait for another tick.
std::vector<LabelPtr> threads_to_unwind(std::span<const std::shared_ptr<const Chain>> chains);

}  // namespace kerntop
