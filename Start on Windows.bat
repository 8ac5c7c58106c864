@echo off
rem Double-click this to start Survcore. The first start installs it, and takes a few minutes.
cd /d "%~dp0"
set "PATH=%PATH%;%USERPROFILE%\.local\bin"
where uv >nul 2>nul
if errorlevel 1 (
    echo Survcore needs uv, a free installer for Python programs. Close this window if you do not want it installed.
    pause
    powershell -ExecutionPolicy ByPass -Command "irm https://astral.sh/uv/install.ps1 | iex"
)
uv run --python 3.13 survcore %*
if errorlevel 1 pause
