/* Joins the launcher's world, and prints "RANK/SIZE". */

#include <narrowcast.h>
#include <stdio.h>

int main(void) {
  ncast_comm_options options = {.size = sizeof options};
  ncast_comm_state state = {.size = sizeof state};
  ncast_request barrier = {.size = sizeof barrier, .collective = NCAST_BARRIER};
  ncast_comm* world = NULL;
  if (ncast_comm_open(&options, &world) != NCAST_OK ||
      ncast_comm_run(world, &barrier) != NCAST_OK || ncast_comm_query(world, &state) != NCAST_OK) {
    fprintf(stderr, "%s\n", ncast_last_error());
    return 1;
  }
  printf("%d/%d\n", state.rank, state.rank_count);
  ncast_comm_close(world);
  return 0;
}
