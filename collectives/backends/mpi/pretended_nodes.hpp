#pragma once

#include <mpi.h>

#include "collectives/core/nodes.hpp"

// Answers the user's questions about nodes as a cluster would. pretended_nodes.cpp defines the
// functions by which code asks.

namespace lockstep::mpi {

/// Call it before MPI starts, since an override may ask in its own MPI_Init.
void pretend_nodes(const Nodes& nodes);
/// Changes the variables in which the launcher tells a rank its place on its node. MPI must have
/// started, because it reads them itself.
void pretend_launcher_variables();

bool has_asked_for_nodes();
bool spans_pretended_nodes(MPI_Comm comm);

}  // namespace lockstep::mpi
