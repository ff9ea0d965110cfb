"""What passgate writes to disk, and the door through which old formats come in."""
