"""What the trainers share: resources, shards and the passes over them."""
