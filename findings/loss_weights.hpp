#pragma once

#include "findings/appetites.hpp"

namespace kerntop {

// Some culprits, such as the victim itself, count for less than the time that they cause.
double weighed_ns(const Loss& loss, const Share& share);

struct LossWeight {
  double size = 0;  // in threads that others stall for the whole interval; 0 for friction
  Harm harm = Harm::none;
};

// How much a loss matters. `lately` says who causes it.
LossWeight weigh(const Loss& loss, const Loss& lately, const Appetites& appetites);

}  // namespace kerntop
