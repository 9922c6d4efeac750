// Graphs. The events, their order and the ids follow recordings from CUDA 13.0 on a real GPU.
#include <algorithm>
#include <atomic>

#include "driver.h"

namespace {

std::atomic<int> open_captures;

CUgraph new_graph() {
  static std::atomic<uint32_t> next_id = 1;
  return new CUgraph_st{next_id++};
}

uint64_t node_id(CUgraph graph, size_t index) { return uint64_t{graph->id} << 32 | index; }

void announce_node(CUpti_CallbackId id, CUgraphNode node, CUgraphNode original) {
  CUpti_GraphData data{.node = node, .originalNode = original};
  announce(id, &data);
}

CUgraph clone(CUgraph source) {
  CUgraph graph = new_graph();
  for (CUgraphNode original : source->nodes) {
    CUgraph inner = original->inner ? clone(original->inner) : nullptr;
    CUgraphNode node = add_node(graph, original->work, inner);
    node->iterations = original->iterations;
    node->source_id = original->id;
    announce_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, node, original);
  }
  return graph;
}

// Inner graphs are flattened: their nodes run under ids of the top graph that no callback gives.
void flatten(CUgraph graph, uint64_t& next_id) {
  for (CUgraphNode node : graph->nodes) node->record_id = next_id++;
  for (CUgraphNode node : graph->nodes) {
    if (node->inner) flatten(node->inner, next_id);
  }
}

void replay(CUgraph graph, CUstream stream, uint32_t correlation) {
  for (CUgraphNode node : graph->nodes) {
    if (node->work.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      for (unsigned i = 0; i < node->iterations; ++i) {
        replay(node->inner, &stream->context->body_stream, 0);
      }
    } else if (node->inner) {
      replay(node->inner, stream, correlation);
    } else if (!node->disabled) {
      run(node->work, stream, correlation, node->record_id);
    }
  }
}

CUgraphNode made_from(CUgraphExec exec, CUgraphNode source) {
  for (CUgraphNode node : exec->graph->nodes) {
    if (node->source_id == source->id) return node;
  }
  return nullptr;
}

}  // namespace

bool is_any_stream_captured() { return open_captures > 0; }

CUgraphNode add_node(CUgraph graph, const Work& work, CUgraph inner) {
  auto node = new CUgraphNode_st{node_id(graph, graph->nodes.size()), work, inner};
  graph->nodes.push_back(node);
  announce_node(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, node, nullptr);
  return node;
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  *graph = new_graph();
  return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph* graph, CUgraph source) {
  *graph = clone(source);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode* after,
                                     const CUgraphEdgeData* edges, size_t count,
                                     CUstreamCaptureMode mode) {
  ENTER(cuStreamBeginCaptureToGraph, stream, graph, after, edges, count, mode);
  stream->capture = graph;
  ++open_captures;
  return call.returns();
}

// This is from CUDA 13.3, whose headers the stand-ins are not built with.
extern "C" CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUgraph graph) {
  Call call(kRecaptureCallback, nullptr);
  stream->capture = graph;
  stream->recapturing = true;
  ++open_captures;
  return call.returns();
}

extern "C" CUresult cuFromTheFuture() { return Call(kFutureCallback, nullptr).returns(); }

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  ENTER(cuStreamEndCapture, stream, graph);
  *graph = stream->capture;
  stream->capture = nullptr;
  stream->recapturing = false;
  --open_captures;
  return call.returns();
}

// No kernel here can set a condition, so a loop runs as often as its handle's default value says.
CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* handle, CUgraph, CUcontext,
                                        unsigned default_value, unsigned) {
  *handle = default_value;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                           const CUgraphEdgeData* edges, size_t count, CUgraphNodeParams* what) {
  ENTER(cuGraphAddNode_v2, node, graph, after, edges, count, what);
  if (what->type == CU_GRAPH_NODE_TYPE_GRAPH) {
    *node = add_node(graph, {what->type}, clone(what->graph.graph));
  } else if (what->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
    *node = add_node(graph, {what->type}, new_graph());
    (*node)->iterations = what->conditional.handle;
    what->conditional.phGraph_out = &(*node)->inner;
  } else {
    *node = add_node(graph, {what->type});
  }
  return call.returns();
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                                 const CUDA_KERNEL_NODE_PARAMS* kernel) {
  *node = add_node(graph, {CU_GRAPH_NODE_TYPE_KERNEL, *kernel});
  return CUDA_SUCCESS;
}

static bool has_loop(CUgraph graph) {
  return std::ranges::any_of(graph->nodes, [](CUgraphNode node) {
    return node->work.type == CU_GRAPH_NODE_TYPE_CONDITIONAL ||
           (node->inner && has_loop(node->inner));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  ENTER(cuGraphInstantiateWithFlags, exec, graph, flags);
  *exec = Pool<CUgraphExec_st>::make({clone(graph)});
  uint64_t next_id = node_id((*exec)->graph, 0);
  flatten((*exec)->graph, next_id);
  if (has_loop(graph)) announce_loop();
  return call.returns();
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  ENTER(cuGraphLaunch, exec, stream);
  announce_graph_launch();
  replay(exec->graph, resolve(stream), call.correlation());
  return call.returns();
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo* info) {
  ENTER(cuGraphExecUpdate_v2, exec, graph, info);
  auto& nodes = exec->graph->nodes;
  if (nodes.size() != graph->nodes.size()) {
    return call.returns(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  }
  for (size_t i = nodes.size(); i-- > 0;) {
    nodes[i]->work = graph->nodes[i]->work;
    announce_node(CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED, graph->nodes[i], nodes[i]);
  }
  return call.returns();
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS* kernel) {
  ENTER(cuGraphExecKernelNodeSetParams_v2, exec, node, kernel);
  made_from(exec, node)->work.kernel = *kernel;
  return call.returns();
}

CUresult cuGraphNodeSetEnabled(CUgraphExec exec, CUgraphNode node, unsigned enabled) {
  ENTER(cuGraphNodeSetEnabled, exec, node, enabled);
  made_from(exec, node)->disabled = !enabled;
  return call.returns();
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  ENTER(cuGraphExecDestroy, exec);
  Pool<CUgraphExec_st>::free(exec);
  return call.returns();
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  for (size_t i = 0; nodes && i < *count; ++i) nodes[i] = graph->nodes.at(i);
  if (!nodes) *count = setting("STANDIN_NODE_COUNT", graph->nodes.size());
  return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  for (size_t i = 0; from && i < *count; ++i) {
    from[i] = graph->nodes.at(i);
    to[i] = graph->nodes.at(i + 1);
  }
  if (!from) *count = graph->nodes.empty() ? 0 : graph->nodes.size() - 1;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = node->work.type;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  memcpy(kernel, &node->work.kernel, sizeof *kernel);
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams_v2(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* kernel) {
  *kernel = node->work.kernel;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID,
                                       CUkernelNodeAttrValue* value) {
  *value = {};
  return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* memset) {
  *memset = node->work.memset;
  return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  *copy = node->work.copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  *graph = node->inner;
  return CUDA_SUCCESS;
}
