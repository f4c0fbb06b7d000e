// The host's side of NCCL's device API, with which a program's own kernels reach its peers. Only
// real NCCL has that API. Without it, the queries answer that each rank reaches only itself.

#include <cstring>

#include "nccl/forward.h"

using namespace narrowcast;
using namespace narrowcast::nccl;

namespace {

constexpr ncclTeam_t kThisRankAlone{1, 0, 1};

ncclTeam_t world_of(const Comm& comm) { return {comm.size(), comm.rank(), 1}; }

/// For a function that has no result for an error. It returns `failed`, and ncclGetLastError says
/// why.
template <class Answer, class Ask>
Answer answer(const char* function, ncclComm_t comm, Answer failed, const Ask& ask) {
  Answer given = failed;
  guard(function, comm, [&](const auto& found) { given = ask(*found, found->fallback()); });
  return given;
}

}  // namespace

ncclResult_t ncclCommQueryProperties(ncclComm_t comm, ncclCommProperties_t* properties) {
  return guard(__func__, comm, [&](const auto& found) {
    ncclCommProperties_t& place = required(properties, "the place for the properties");
    if (found->fallback().exists()) {
      return NARROWCAST_CALL_REAL(ncclCommQueryProperties, found->fallback().get(), properties);
    }
    if (place.magic != NARROWCAST_NCCL_CONFIG_MAGIC || place.size < sizeof place) {
      fail(NCAST_INVALID_STATE, "the properties were not set up with ",
           "NCCL_COMM_PROPERTIES_INITIALIZER");
    }
    // In every later field, zero says that something is not supported.
    constexpr size_t kFirst = offsetof(ncclCommProperties_t, rank);
    std::memset(reinterpret_cast<std::byte*>(properties) + kFirst, 0, place.size - kFirst);
    place.rank = found->rank();
    place.nRanks = found->size();
    place.cudaDev = found->device();
    place.nvmlDev = -1;
  });
}

ncclResult_t ncclDevCommCreate(ncclComm_t comm, const ncclDevCommRequirements_t* requirements,
                               ncclDevComm_t* created) {
  return guard(__func__, comm, [&](const auto& found) {
    Group& group = Group::of_this_thread();
    // Within a group, this thread may have other ranks yet to call for.
    if (!group.has_started()) found->open_fallback();
    ncclComm_t real_comm = found->fallback().get();
    group.extend_to_real_nccl();
    NARROWCAST_CALL_REAL(ncclDevCommCreate, real_comm, requirements, created);
  });
}

ncclResult_t ncclDevCommDestroy(ncclComm_t comm, const ncclDevComm_t* created) {
  return NARROWCAST_FORWARD_ON_COMM(ncclDevCommDestroy, real_comm, created);
}

ncclTeam_t ncclTeamWorld(ncclComm_t comm) {
  return answer(__func__, comm, ncclTeam_t{},
                [](const Comm& found, const FallbackComm&) { return world_of(found); });
}

ncclTeam_t ncclTeamRail(ncclComm_t comm) {
  return answer(__func__, comm, ncclTeam_t{}, [](const Comm& found, const FallbackComm& real) {
    return real.exists() ? NARROWCAST_REAL(ncclTeamRail)(real.get()) : world_of(found);
  });
}

ncclTeam_t ncclTeamLsa(ncclComm_t comm) {
  return answer(__func__, comm, ncclTeam_t{}, [](const Comm&, const FallbackComm& real) {
    return real.exists() ? NARROWCAST_REAL(ncclTeamLsa)(real.get()) : kThisRankAlone;
  });
}

ncclTeam_t ncclTeamCft(ncclComm_t comm, ncclCftTeamMode_t mode) {
  return answer(__func__, comm, ncclTeam_t{}, [&](const Comm&, const FallbackComm& real) {
    return real.exists() ? NARROWCAST_REAL(ncclTeamCft)(real.get(), mode) : kThisRankAlone;
  });
}

ncclTeam_t ncclTeamCftMultimem(ncclComm_t comm) {
  return answer(__func__, comm, ncclTeam_t{}, [](const Comm&, const FallbackComm& real) {
    return real.exists() ? NARROWCAST_REAL(ncclTeamCftMultimem)(real.get()) : kThisRankAlone;
  });
}

int ncclTeamRankToWorld(ncclComm_t comm, ncclTeam_t team, int rank) {
  return answer(__func__, comm, -1, [&](const Comm& found, const FallbackComm&) {
    return found.rank() + (rank - team.rank) * team.stride;
  });
}

int ncclTeamRankToLsa(ncclComm_t comm, ncclTeam_t team, int rank) {
  return answer(__func__, comm, -1, [&](const Comm&, const FallbackComm& real) {
    return real.exists() ? NARROWCAST_REAL(ncclTeamRankToLsa)(real.get(), team, rank)
                         : (rank - team.rank) * team.stride;
  });
}

int ncclLLA2ACalcSlots(int elements, int element_bytes) {
  int slots = -1;
  guard(__func__, [&] { slots = NARROWCAST_REAL(ncclLLA2ACalcSlots)(elements, element_bytes); });
  return slots;
}

ncclResult_t ncclGetLsaDevicePointer(ncclWindow_t window, size_t offset, int lsa_rank,
                                     void** data) {
  return NARROWCAST_FORWARD(ncclGetLsaDevicePointer, window, offset, lsa_rank, data);
}

ncclResult_t ncclGetPeerDevicePointer(ncclWindow_t window, size_t offset, int peer, void** data) {
  return NARROWCAST_FORWARD(ncclGetPeerDevicePointer, window, offset, peer, data);
}

ncclResult_t ncclGetLsaMultimemDevicePointer(ncclWindow_t window, size_t offset, void** data) {
  return NARROWCAST_FORWARD(ncclGetLsaMultimemDevicePointer, window, offset, data);
}

ncclResult_t ncclGetMultimemDevicePointer(ncclWindow_t window, size_t offset,
                                          ncclMultimemHandle_t multimem, void** data) {
  return NARROWCAST_FORWARD(ncclGetMultimemDevicePointer, window, offset, multimem, data);
}

ncclResult_t ncclGetMultimemDeviceLeInfo(ncclWindow_t window, size_t offset, ncclCftLeId* endpoint,
                                         size_t* endpoint_offset) {
  return NARROWCAST_FORWARD(ncclGetMultimemDeviceLeInfo, window, offset, endpoint, endpoint_offset);
}

ncclResult_t ncclGetCftDeviceLeInfo(ncclWindow_t window, size_t offset, int peer, ncclTeam_t team,
                                    ncclCftLeId* endpoint, size_t* endpoint_offset) {
  return NARROWCAST_FORWARD(ncclGetCftDeviceLeInfo, window, offset, peer, team, endpoint,
                            endpoint_offset);
}

ncclResult_t ncclGetPeerDeviceLeInfo(ncclWindow_t window, size_t offset, int peer,
                                     ncclCftLeId* endpoint, size_t* endpoint_offset) {
  return NARROWCAST_FORWARD(ncclGetPeerDeviceLeInfo, window, offset, peer, endpoint,
                            endpoint_offset);
}

ncclResult_t ncclLsaBarrierCreateRequirement(ncclTeam_t team, int count,
                                             ncclLsaBarrierHandle_t* handle,
                                             ncclDevResourceRequirements_t* requirement) {
  return NARROWCAST_FORWARD(ncclLsaBarrierCreateRequirement, team, count, handle, requirement);
}

ncclResult_t ncclCftBarrierCreateRequirement(ncclTeam_t team, int count,
                                             ncclCftBarrierHandle_t* handle,
                                             ncclDevResourceRequirements_t* requirement) {
  return NARROWCAST_FORWARD(ncclCftBarrierCreateRequirement, team, count, handle, requirement);
}

ncclResult_t ncclGinBarrierCreateRequirement(ncclComm_t comm, ncclTeam_t team, int count,
                                             ncclGinBarrierHandle_t* handle,
                                             ncclDevResourceRequirements_t* requirement) {
  return NARROWCAST_FORWARD_ON_COMM(ncclGinBarrierCreateRequirement, real_comm, team, count, handle,
                                    requirement);
}

ncclResult_t ncclGinOutboxCreateRequirement(int blocks, int size_log2, void* handle,
                                            ncclDevResourceRequirements_t* requirement) {
  return NARROWCAST_FORWARD(ncclGinOutboxCreateRequirement, blocks, size_log2, handle, requirement);
}

ncclResult_t ncclGinInboxA2ACreateRequirement(ncclTeam_t team, int blocks, int size_log2,
                                              void* handle,
                                              ncclDevResourceRequirements_t* requirement) {
  return NARROWCAST_FORWARD(ncclGinInboxA2ACreateRequirement, team, blocks, size_log2, handle,
                            requirement);
}

ncclResult_t ncclLLA2ACreateRequirement(int blocks, int slots, ncclLLA2AHandle_t* handle,
                                        ncclDevResourceRequirements_t* requirement) {
  return NARROWCAST_FORWARD(ncclLLA2ACreateRequirement, blocks, slots, handle, requirement);
}
