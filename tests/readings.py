"""The counter readings of a recording, through the reader that follows docs/format.md."""

import struct

import heat_reader


class Readings:
    def __init__(self, path):
        contents = heat_reader.read(path.read_bytes())
        self.facts, self.warnings = contents.facts, "\n".join(contents.warnings)
        self.all = [item for item in contents.items if item.kind == "reading"]

    def of(self, name, **labels):
        return [r for r in self.all if r.name == name and labels.items() <= r.labels.items()]

    def total(self, name, **labels):
        """Scaled, and from the first group that has it."""
        readings = self.of(name, **labels)
        assert readings, f"{name} is missing: {self.facts.get(f'missing.{name}')}"
        group = readings[0].labels.get("group")
        return sum(estimate(r) for r in readings if r.labels.get("group") == group)

    def groups(self, name):
        return {r.labels["group"] for r in self.of(name)}


def estimate(reading):
    scale = struct.unpack("d", struct.pack("q", reading.scale))[0] or 1
    return reading.value * scale * (reading.enabled / reading.running if reading.running else 1)
