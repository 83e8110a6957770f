"""Measures us beside ExecuTorch, ONNX Runtime and llama.cpp. checks/rivals/ has the scripts."""
