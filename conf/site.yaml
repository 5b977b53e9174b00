# A site.yaml in ~/.config/sweeper takes the place of this empty one. See slurm/site.example.yaml.
