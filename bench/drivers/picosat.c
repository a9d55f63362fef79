// Solves random 3-SAT problems near the threshold with PicoSAT.
#include <picosat.h>
#include <stdio.h>
#include <stdlib.h>

enum { kVariables = 140, kClauses = 596 };

int main(void) {
  for (int problem = 0; problem < 4; ++problem) {
    PicoSAT* solver = picosat_init();
    for (int clause = 0; clause < kClauses; ++clause) {
      for (int i = 0; i < 3; ++i) {
        int variable = 1 + rand() % kVariables;
        picosat_add(solver, rand() % 2 ? variable : -variable);
      }
      picosat_add(solver, 0);
    }
    printf("%d\n", picosat_sat(solver, -1));
    picosat_reset(solver);
  }
}
