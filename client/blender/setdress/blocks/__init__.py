"""Translation between each kind of object and its data-block."""

from .adapter import Adapter
from .images import Images
from .lights_and_cameras import Cameras, Lights
from .materials import Materials
from .meshes import Meshes
from .nodes import Nodes
from .prefabs import Levels, Placements, Prefabs

NODES = Nodes()
PLACEMENTS = Placements()
# Each comes after those that it refers to.
ADAPTERS: dict[str, Adapter] = {
    adapter.kind: adapter
    for adapter in (Levels(), Images(), Materials(), Meshes(), Lights(), Cameras(), Prefabs(), NODES)
}
