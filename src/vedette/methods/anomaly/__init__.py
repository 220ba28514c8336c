"""The systems of Sultani, Chen and Shah, "Real-world Anomaly Detection in Surveillance Videos"
(2018), and two that go beyond them: `context` and `unusual`."""
