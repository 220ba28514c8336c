"""Person re-identification: a trained descriptor, and its calibration to a site."""
