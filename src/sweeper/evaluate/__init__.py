"""`sweeper evaluate`: one model or adapter, outside any sweep."""
