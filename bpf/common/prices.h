// What one event costs in kerntop's hooks on a slow CPU, in ns, rounded from scripts/bench. The man page
// lists them too.
#pragma once

enum hook_price {
  PRICE_OF_SWITCH = 400,
  PRICE_OF_INTERRUPT = 200,  // not measured; two programs that each read the clock, as for a switch's floor
  PRICE_OF_FAULT = 300,
  PRICE_OF_MAJOR_FAULT = 1200,  // not measured; about a disk request, which also names a file
  PRICE_OF_RECLAIM = 300,       // not measured; about a fault
  PRICE_OF_LOCK_WAIT = 1200,
  PRICE_OF_SPIN = 500,
  PRICE_OF_LOCK_HOLD = 4000,  // not measured; about a wait whose stack must be unwound
  PRICE_OF_TRACE_EVENT = 350,
  PRICE_OF_BPF_CALL = 400,
  PRICE_OF_DISK_REQUEST = 1200,
  PRICE_OF_CONNECTION_END = 1200,  // not measured; about a disk request
  PRICE_OF_TASK_EVENT = 1200,      // not measured; about a disk request
  PRICE_OF_GLANCE = 60,            // a program that returns after a look at the task; an empty hook's
};
