@echo off
rem What a double click in Explorer runs: Windows opens a .ps1 file in an editor.
powershell -NoProfile -ExecutionPolicy Bypass -File "%~dp0install.ps1" %*
set status=%errorlevel%
pause
exit /b %status%
