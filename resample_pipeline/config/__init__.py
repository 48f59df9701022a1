"""From files, mappings and overrides to checked settings. The only importer of Hydra and OmegaConf."""
