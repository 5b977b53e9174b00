"""From overrides to frozen, validated, distinct runs. Nothing here imports torch."""
