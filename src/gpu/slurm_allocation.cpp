#include "gpu/slurm_allocation.hpp"

#include <algorithm>

#include "util/subprocess.hpp"
#include "util/system.hpp"

namespace gpuguard {
namespace {

constexpr size_t most_hosts = 1 << 16;

// At commas outside brackets.
Strings split_list(const std::string& list) {
  Strings items(1);
  int depth = 0;
  for (const char c : list) {
    depth += (c == '[' || c == '(') - (c == ']' || c == ')');
    if (c == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

// "gpu:2(IDX:0-1)", "gpu:a100:2(IDX:0,3)" or, before Slurm 20, "gpu(IDX:0-1)".
void add_gpus(NodeGroup& group, const std::string& resource) {
  if (!starts_with(resource, "gpu:") && !starts_with(resource, "gpu(")) return;
  const size_t list = resource.find("(IDX:");
  const auto indexes = expand_indexes(list == std::string::npos ? "" : resource.substr(list + 5));
  group.indexes.insert(group.indexes.end(), indexes.begin(), indexes.end());
  const auto count = to_integer(words(resource.substr(0, resource.find('(')), ":").back());
  group.gpus += static_cast<int>(indexes.empty() ? count.value_or(0) & 0xffff : indexes.size());
}

// "shard:2(IDX:0)", "mps:a100:50(IDX:1)" or, in later releases, "shard:2(0/4,2/4)": what the job
// has of each GPU on the node. The count is of parts, not of GPUs.
void add_shared_gpus(NodeGroup& group, const std::string& resource) {
  const std::string name = resource.substr(0, resource.find_first_of(":("));
  if (name != "shard" && name != "mps") return;
  const std::string detail = resource.substr(resource.find('(') + 1);
  auto indexes = expand_indexes(starts_with(detail, "IDX:") ? detail.substr(4) : "");
  const Strings parts = words(detail, ",)");
  for (size_t i = 0; i < parts.size(); ++i) {
    if (contains(parts[i], "/") && !starts_with(parts[i], "0/"))
      indexes.push_back(static_cast<std::int64_t>(i));
  }
  group.indexes.insert(group.indexes.end(), indexes.begin(), indexes.end());
  group.gpus += std::max(static_cast<int>(indexes.size()), 1);
  group.is_shared = true;
}

bool has_shared_gpus(const Allocation& allocation) {
  return std::any_of(allocation.groups.begin(), allocation.groups.end(),
                     [](const NodeGroup& group) { return group.is_shared; });
}

std::optional<std::vector<std::int64_t>> granted_here(double limit) {
  for (const char* name : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
    if (const auto list = environment(name)) return expand_indexes(*list);
  }
  const Allocation allocation = read_allocation(limit);
  if (allocation.groups.empty()) return std::nullopt;
  if (!allocation.manages_gpus && !has_shared_gpus(allocation)) return std::nullopt;
  const std::string host = host_name();
  const std::string node = node_name();
  for (const NodeGroup& group : allocation.groups) {
    for (const std::string& name : expand_host_list(group.nodes)) {
      if (name != node && name != host) continue;
      if (group.gpus > 0 && group.indexes.empty()) return std::nullopt;
      return group.indexes;
    }
  }
  return std::vector<std::int64_t>();
}

}  // namespace

std::string node_name() {
  const std::string host = host_name();
  return environment("SLURMD_NODENAME").value_or(host.substr(0, host.find('.')));
}

std::vector<std::int64_t> expand_indexes(const std::string& list) {
  std::vector<std::int64_t> indexes;
  for (const std::string& range : words(list, ",)")) {
    const auto first = to_integer(range.substr(0, range.find('-')));
    const auto last = to_integer(range.substr(range.find('-') + 1));
    for (std::int64_t i = first.value_or(0); first && last >= i && indexes.size() < most_hosts; ++i)
      indexes.push_back(i);
  }
  return indexes;
}

Strings expand_host_list(const std::string& list) {
  Strings hosts;
  for (const std::string& item : split_list(list)) {
    const size_t open = item.find('[');
    const size_t close = item.find(']', open);
    if (close == std::string::npos) {
      hosts.push_back(item);
      continue;
    }
    const Strings endings = expand_host_list(item.substr(close + 1));
    for (const std::string& range : words(item.substr(open + 1, close - open - 1), ",")) {
      const size_t width = std::min(range.find('-'), range.size());
      for (const std::int64_t index : expand_indexes(range)) {
        std::string number = std::to_string(index);
        number.insert(0, width - std::min(width, number.size()), '0');
        for (size_t i = 0; i < endings.size() && hosts.size() < most_hosts; ++i)
          hosts.push_back(item.substr(0, open) + number + endings[i]);
      }
    }
  }
  return hosts;
}

std::vector<NodeGroup> parse_node_groups(const std::string& job) {
  std::vector<NodeGroup> groups;
  for (const std::string& line : words(job, "\n")) {
    const Strings fields = words(line);
    if (fields.empty() || !starts_with(fields[0], "Nodes=")) continue;
    NodeGroup& group = groups.emplace_back();
    group.nodes = fields[0].substr(6);
    for (const std::string& field : fields) {
      if (!starts_with(field, "GRES")) continue;
      for (const std::string& resource : split_list(field.substr(field.find('=') + 1))) {
        add_gpus(group, resource);
        add_shared_gpus(group, resource);
      }
    }
  }
  return groups;
}

Allocation read_allocation(double limit) {
  Allocation allocation;
  allocation.job = environment("SLURM_JOB_ID").value_or("");
  if (!allocation.job.empty()) {
    allocation.groups = parse_node_groups(
        capture({"scontrol", "--details", "show", "job", allocation.job}, "", limit).value_or(""));
  }
  allocation.manages_gpus = !has_shared_gpus(allocation);
  Strings nodes;
  for (const NodeGroup& group : allocation.groups) {
    if (group.gpus > 0) return allocation;
    nodes.push_back(group.nodes);
  }
  Strings question = {"sinfo", "--all", "--noheader", "--format=%G"};
  if (!nodes.empty()) question.push_back("--nodes=" + join(nodes, ","));
  const std::string resources = capture(question, "", limit).value_or("");
  allocation.manages_gpus = resources.empty() || contains(resources, "gpu");
  return allocation;
}

void keep_granted_devices(Inventory& inventory, double limit) {
  if (inventory.devices.empty() || !environment("SLURM_JOB_ID") ||
      environment("CUDA_VISIBLE_DEVICES"))
    return;
  const auto granted = granted_here(limit);
  // Where Slurm hides the others, those that are left are numbered afresh.
  if (!granted || granted->size() >= inventory.devices.size()) return;
  std::vector<Device> kept;
  for (const std::int64_t index : *granted) {
    if (static_cast<size_t>(index) < inventory.devices.size())
      kept.push_back(inventory.devices[index]);
  }
  inventory.devices = kept;
  inventory.is_narrowed = true;
  inventory.reason =
      "Slurm job " + environment("SLURM_JOB_ID").value_or("") + " was granted no GPU on this host";
}

}  // namespace gpuguard
