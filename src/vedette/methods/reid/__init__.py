"""Re-identification: the cloth-changing method, and calibration to a site."""
