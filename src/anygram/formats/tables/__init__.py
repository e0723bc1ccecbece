"""Users' tables, in and out. Only `options` and `cells` can be imported without loading Arrow."""
