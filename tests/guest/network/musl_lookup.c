// Is built with musl.
//   musl_lookup          looks a name up again and again
//   musl_lookup listen   looks it up once, and then waits for a datagram that nobody owes it
#include <netdb.h>
#include <poll.h>
#include <stdio.h>

int main(int argc, char** argv) {
  struct addrinfo* found = NULL;
  (void)argv;
  do {
    if (argc == 1) puts("{}");
    fflush(stdout);
    getaddrinfo("db.example.", NULL, NULL, &found);
  } while (argc == 1);
  struct pollfd waited = {socket(AF_INET, SOCK_DGRAM, 0), POLLIN, 0};
  const struct sockaddr_in any = {.sin_family = AF_INET};
  if (bind(waited.fd, (const struct sockaddr*)&any, sizeof any) != 0) return 1;
  puts("{}");
  fflush(stdout);
  for (;;) poll(&waited, 1, 5000);
}
