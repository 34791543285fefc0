"""Following links into and out of node groups. It is only for reading, since materials share a group."""

from collections.abc import Iterator
from types import SimpleNamespace

from .adapter import Block


class InGroups:
    """A node, its inputs or a socket, with the group nodes that were entered to reach it."""

    def __init__(self, item: Block, groups: tuple[Block, ...] = ()) -> None:
        self.item, self.groups = item, groups

    def __getattr__(self, name: str) -> Block:
        if name == "id_data" and self.groups:
            return self.groups[0].id_data
        value = getattr(self.item, name)
        return InGroups(value, self.groups) if name in ("node", "inputs") else value

    def __getitem__(self, key: int | str) -> "InGroups":
        return InGroups(self.item[key], self.groups)

    def __iter__(self) -> Iterator["InGroups"]:
        return (InGroups(it, self.groups) for it in self.item)


def across(output: InGroups) -> InGroups | None:
    """The input on the other side of a group's border, if this output is on one."""
    node, groups = output.item.node, output.groups
    if node.type == "GROUP" and node.node_tree:
        ends = (it for it in node.node_tree.nodes if it.type == "GROUP_OUTPUT" and it.is_active_output)
        other, groups = next(ends, None), (*groups, node)
    elif node.type == "GROUP_INPUT" and groups:
        other, groups = groups[-1], groups[:-1]
    else:
        return None
    inputs = (it for it in getattr(other, "inputs", ()) if it.identifier == output.identifier)
    return next((InGroups(it, groups) for it in inputs), None)


def constant(socket: InGroups) -> Block | None:
    """A group's input that nothing feeds, as the output of a Value node."""
    if socket.type not in ("VALUE", "RGBA"):
        return None
    node = SimpleNamespace(type="VALUE", name=socket.node.name, label=socket.node.label)
    return SimpleNamespace(node=node, name=socket.name, type=socket.type, default_value=socket.default_value)


def all_nodes(tree: Block) -> Iterator[Block]:
    trees, seen = [tree], {tree}
    while trees:
        for node in trees.pop().nodes:
            yield node
            if node.type == "GROUP" and node.node_tree and node.node_tree not in seen:
                seen.add(node.node_tree)
                trees.append(node.node_tree)


def has_any(tree: Block) -> bool:
    return any(node.type == "GROUP" and any(it.is_linked for it in node.outputs) for node in tree.nodes)
